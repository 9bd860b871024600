"""The ways in which one study shows its pairs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Picture:
    """What is done to a photo before a person or a model sees it."""

    crop: str = "whole"
    inverted: bool = False
    blur: float = 0  # The Gaussian's standard deviation, as a percentage of the picture's width.
    grey: bool = False

    def __str__(self) -> str:
        """Its folder in the store, such as "face" or "face_inverted_blur2.5_grey"."""
        effects = {"inverted": self.inverted, f"blur{self.blur:g}": self.blur, "grey": self.grey}
        return "_".join([self.crop, *(effect for effect, applies in effects.items() if applies)])

    @classmethod
    def named(cls, name: str) -> "Picture":
        crop, *effects = name.split("_")
        blur = next((float(effect.removeprefix("blur")) for effect in effects if effect.startswith("blur")), 0)
        return cls(crop, "inverted" in effects, blur, "grey" in effects)


@dataclass(frozen=True)
class Condition:
    name: str = ""
    crop: str = "whole"
    exposure_ms: int = 0
    inverted: bool = False
    blur: float = 0
    grey: bool = False

    @property
    def picture(self) -> str:
        return str(Picture(self.crop, self.inverted, self.blur, self.grey))

    def in_words(self) -> str:
        """Such as "the face crop, upside down, for at most 500 ms"."""
        parts = {
            "the whole photo" if self.crop == "whole" else f"the {self.crop} crop": True,
            "upside down": self.inverted,
            f"blurred by {self.blur:g}% of its width": self.blur,
            "in grey": self.grey,
            f"for at most {self.exposure_ms:,} ms": self.exposure_ms,
        }
        return ", ".join(words for words, applies in parts.items() if applies)
