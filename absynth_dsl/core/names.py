"""Class names as people vary them, and as folders can have them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from absynth_dsl.system import files

_FORBIDDEN = re.compile(r'^\.|\.\.|[\x00-\x1f<>:"/\\|?*]|[. ]$')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\..*)?")  # of Windows
LONGEST_FOLDER = 60


def loosely(name: str) -> str:
    """The same for `Hex Nut`, `hex-nut` and `hex_nut`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def spellings(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For each name that means just one of the `known`, that one."""
    meanings: dict[str, set[str]] = {}
    for name in known:
        for form in loosely(name), loosely(_marked(name)):
            meanings.setdefault(form, set()).add(name)
    found = {name: {name} if name in known else meanings.get(loosely(name), set()) for name in names}
    return {name: next(iter(meant)) for name, meant in found.items() if len(meant) == 1}


def merged_name(names: Sequence[str]) -> str:
    whole = "+".join(names)
    return whole if len(whole) <= LONGEST_FOLDER or len(names) < 4 else f"{names[0]}+{names[1]}+{len(names) - 2} more"


def folder_names(names: Sequence[str]) -> list[str]:
    """Each name as it is, if that can be a folder beside the others on every system."""
    folded = [unicodedata.normalize("NFC", name).casefold() for name in names]
    counts = Counter(folded)
    return [
        _marked(name)
        if counts[own] > 1 or _FORBIDDEN.search(name) or _DEVICE.fullmatch(name) or not 0 < len(name) <= LONGEST_FOLDER
        else name
        for name, own in zip(names, folded, strict=True)
    ]


def _marked(name: str) -> str:
    safe = _FORBIDDEN.sub("_", name)[:LONGEST_FOLDER]
    return f"{safe.replace('.', '_') if _DEVICE.fullmatch(name) else safe}-{files.digest(name)[:6]}"
