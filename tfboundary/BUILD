py_library(
    name = "tfboundary",
    srcs = glob(["**/*.py"]),
    data = glob(["report/templates/*"]),
    visibility = ["//visibility:public"],
)
