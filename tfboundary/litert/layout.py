"""How a file was exported, and which options go together."""

import dataclasses

from tfboundary.data.class_names import shown
from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import InputSpec
from tfboundary.data.text.tokenizer import MAX_TOKENS, Tokenizer
from tfboundary.errors import BoundaryError, StoreError
from tfboundary.store.store import Store

QUANTIZATIONS = ("none", "float16", "dynamic", "int8")
TARGETS = ("litert", "web", "mediapipe")
_MAX_CAPACITY = 1 << 20
# The centre rule's state has a number for each pair of classes and examples.
_MOST_PAIRED = 5_000


@dataclasses.dataclass(frozen=True)
class Extent:
    """How many leading entries of each of the file's lists are the encoder's.

    `tensors` and `operators` count within subgraph 0, where tensor `output` is the embedding.
    """

    subgraphs: int = 0
    buffers: int = 0
    operator_codes: int = 0
    tensors: int = 0
    operators: int = 0
    output: int = 0


@dataclasses.dataclass(frozen=True)
class Layout:
    """What it takes to build the head again around the same encoder."""

    encoder: Extent = Extent()
    encoder_fingerprint: str = ""
    quantization: str = "none"
    capacity: int | None = None
    static: bool = False
    private: bool = False
    target: str = "litert"
    encoder_runtime: str = "0"
    tokenizer: Tokenizer | None = None

    @property
    def is_portable(self) -> bool:
        """Whether it takes and gives only uint8, int32 and float32, in shapes that are fixed."""
        return self.target != "litert"

    @property
    def takes_one_row(self) -> bool:
        return self.static or self.is_portable or self.tokenizer is not None

    def input_of(self, spec: InputSpec) -> tuple[tuple[int, ...], str]:
        """The shape and type of one row of `inputs`. A text comes as its token ids."""
        return ((MAX_TOKENS,), "int32") if self.tokenizer else (spec.shape, spec.dtype)

    @property
    def oldest_runtime(self) -> str:
        """The first release of LiteRT that runs the file, as TensorFlow numbers them."""
        needs = [self.encoder_runtime, "2.9.0" if self.capacity else "2.7.0"]
        if self.quantization == "int8":
            # Older ones load a dense layer that is scaled by channel, and then answer wrongly.
            needs.append("2.10.0")
        return max(needs, key=lambda version: [int(part) for part in version.split(".")])

    def edge_type(self, dtype: str) -> str:
        """The type in which a signature takes or gives values of `dtype`."""
        if not self.is_portable or dtype == "uint8":
            return dtype
        return "float32" if dtype.startswith("float") else "int32"

    def check(self, store: Store) -> None:
        """Raises `BoundaryError` unless there can be such a file: `StoreError` if it is full."""
        self._check_options()
        if (self.static or self.capacity) and store.rule.index != "set":
            raise BoundaryError(
                "capacity and static are for the set index, and this model's is a "
                f"{store.rule.index}."
            )
        if self.target == "mediapipe" and (reason := self._what_mediapipe_lacks(store)):
            raise BoundaryError(f"MediaPipe's ImageClassifier {reason}. The web target can.")
        if self.capacity and len(store) > self.capacity:
            raise StoreError(
                f"The store is full: its capacity is {self.capacity}, and this needs {len(store)}, "
                "which it cannot hold. Nothing was changed. Forget some examples, or export with a "
                "larger capacity."
            )
        if self.capacity and store.centres and self.capacity + len(store.classes) > _MOST_PAIRED:
            raise StoreError(
                f"Under the centre rule, the capacity and the classes may come to {_MOST_PAIRED}, "
                f"and these are {self.capacity:,} and {len(store.classes):,}. Export with less, or "
                "with none and enroll through runtime.Classifier."
            )
        if not (len(store) or self.capacity):
            raise StoreError(
                "That would leave no stored example. Only a file with a capacity can be empty."
            )
        highest = store.next_id if self.capacity else store.ids.max()
        if self.takes_one_row and highest >= 2**31:
            raise StoreError(f"This kind of file holds ids below 2**31, and this needs {highest}.")

    def _check_options(self) -> None:
        for name, value, allowed in (
            ("quantize", self.quantization, QUANTIZATIONS),
            ("target", self.target, TARGETS),
        ):
            if value not in allowed:
                raise BoundaryError(f"{name} is one of {', '.join(allowed)}, found {value!r}.")
        room = self.capacity
        if room is not None and not (type(room) is int and 0 < room <= _MAX_CAPACITY):
            raise BoundaryError(f"capacity is a number from 1 to {_MAX_CAPACITY}, found {room!r}.")
        if self.static and room:
            raise BoundaryError("A static file has one signature, so it cannot have a capacity.")
        if self.tokenizer and (self.static or self.quantization == "int8"):
            raise BoundaryError("A text encoder cannot be static or int8. Use quantize=dynamic.")
        if self.static and self.is_portable:
            raise BoundaryError(f"static is for microcontrollers, not the {self.target} target.")
        if self.static and self.quantization in ("float16", "dynamic"):
            raise BoundaryError(
                f"Microcontrollers cannot run {self.quantization} weights. With static, use int8 "
                "or none."
            )

    def _what_mediapipe_lacks(self, store: Store) -> str | None:
        spec = store.spec
        if not kind_of(spec).takes_photos:
            found = f"{spec.kind} inputs of {spec.dtype} {spec.shape}"
            return f"gives a model uint8 pictures, so it cannot run one that takes {found}"
        if self.capacity:
            return "runs one signature, so it cannot run a file with a capacity"
        if store.rule.index != "set":
            return f"runs one graph, so it cannot run the loop that descends a {store.rule.index}"
        if self.encoder.subgraphs > 1:
            return "runs one graph, so it cannot run this encoder's loop or branch"
        for name in (shown(label, spec) for label in store.classes.tolist()):
            if "\n" in name or "\r" in name:
                return f"reads a name from each line, so it cannot hold the class {name!r}"
        return None
