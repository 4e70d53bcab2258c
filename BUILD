filegroup(
    name = "manual",
    srcs = ["README.md"] + glob([
        "docs/*.json",
        "docs/*.md",
        "docs/*.png",
    ]),
    visibility = ["//tests:__pkg__"],
)
