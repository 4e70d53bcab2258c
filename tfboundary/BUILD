py_library(
    name = "tfboundary",
    srcs = glob(["**/*.py"]),
    data = glob([
        "report/templates/*",
        "web/static/**",
    ]),
    visibility = ["//visibility:public"],
)
