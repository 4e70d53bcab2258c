[
    py_test(
        name = folder + "_test",
        size = "large",
        srcs = glob([
            "*.py",
            folder + "/*.py",
        ]),
        args = ["tests/" + folder],
        data = ["//:manual"],
        main = "run_pytest.py",
        deps = [
            "//tfboundary",
            "//tools",
        ],
    )
    for folder in {path.split("/")[0]: None for path in glob(["*/test_*.py"])}
]
