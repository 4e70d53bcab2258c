"""What the words in the name of a file, a folder, a column or an array say."""

import re
import unicodedata

SPLITS = ("train", "validation", "test")
INPUT_WORDS = {"x", "images", "image", "imgs", "data", "inputs", "input", "features", "values"}
LABEL_WORDS = {"y", "labels", "label", "targets", "target"}
_SPLIT_OF = {
    **dict.fromkeys(["train", "training", "trn", "tra"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "tst", "tes", "t10k"], "test"),
}
# What a folder or a file may be called when there is nothing to say about it.
_FILLER = (
    r"(image|img|photo|pic|picture|frame|sample|file|clip|recording|sound|wav|audio|jpe?g|png"
    r"|tiff?|rgb|raw|original|resized|data|dataset|set|all|unknown|unlabell?ed|screenshot)s?"
    r"|dsc[fn]?|pxl|whatsapp"
)
_BATCH = (
    r"(?i)^(19|20)\d\d(\d{4})?(\b|_)"
    r"|(\b|_)(batch|part|fold(er)?|chunk|shard|session|take|day|set|images|photos)[\W_]*\d+$"
)
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\ufeff\u200b\u200e\u200f\x1a")


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see."""
    if cell.isascii():
        return cell.strip().strip("\x1a")
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def name_key(name: str) -> str:
    """Equal for headers that differ only in letter case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", tidy(name).casefold())


def words_in(name: str) -> list[str]:
    """The runs of letters in a name such as "trainSet_2017", in lower case."""
    apart = re.sub(r"(?<=[a-zG])(?=[A-Z][a-z])|(?<=.)(?=(set|data|images)\b)", " ", name)
    return re.findall(r"t10k|[^\W\d_]+", apart.lower())


def split_named(word: str) -> str | None:
    """The split that a word such as "val" or "Training" stands for."""
    return _SPLIT_OF.get(word.strip().lower())


def split_in(name: str) -> str | None:
    """The one split that a name such as "mnist_train" or "test1" mentions."""
    found = set(filter(None, map(split_named, words_in(name))))
    return found.pop() if len(found) == 1 else None


def is_generic(name: str, beyond: str = "") -> bool:
    """Whether a name such as "train_images" has only filler, splits and the words of `beyond`."""
    words, said = words_in(name), words_in(beyond)
    return bool(words) and all(
        w in said or w in _SPLIT_OF or re.fullmatch(_FILLER, w) for w in words
    )


def is_batch(name: str) -> bool:
    """Whether a folder is named for a date or a numbered part, as "2023-05" and "batch 2" are."""
    return bool(re.search(_BATCH, name))
