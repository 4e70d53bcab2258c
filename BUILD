filegroup(
    name = "manual",
    srcs = ["README.md"] + glob([
        "docs/*.json",
        "docs/*.md",
    ]),
    visibility = ["//tests:__pkg__"],
)
