workspace(name = "tfboundary_workspace")
