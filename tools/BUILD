package(default_visibility = ["//visibility:public"])

[
    py_binary(
        name = script.removesuffix(".py").removesuffix("_model").removeprefix("write_"),
        srcs = [script],
        main = script,
        deps = ["//tfboundary"],
    )
    for script in glob(
        ["*.py"],
        exclude = [
            "__init__.py",
            "main.py",
        ],
    )
]

py_library(
    name = "tools",
    srcs = glob(["*.py"]),
    deps = ["//tfboundary"],
)
