"""The command line: one absl binary a command. Installed as `tfboundary.tools`."""
