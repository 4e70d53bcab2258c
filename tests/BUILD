[
    py_test(
        name = folder + "_test",
        size = "large",
        srcs = glob(["**/*.py"]),  # Tests borrow helpers from other folders.
        args = ["tests/" + folder],
        data = ["//:manual"] + glob(
            [
                folder + "/*.txt",
                folder + "/version_*/*",
            ],
            allow_empty = True,
        ),
        main = "run_pytest.py",
        deps = [
            "//tfboundary",
            "//tools",
        ],
    )
    for folder in {path.split("/")[0]: None for path in glob(["*/test_*.py"])}
]
