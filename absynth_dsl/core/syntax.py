"""What to say of a file that is not valid JSON or YAML."""

import json

import yaml

_HINTS = {"\xa0": "it has a no-break space, so retype the spaces", "```": "remove the lines of backticks"}


def json_problem(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty"
    found = error.doc[error.pos :].strip().partition("\n")[0][:20]
    location = f"at {found!r}" if found else "where the file ends"
    return f"not valid JSON in line {error.lineno}, {location} ({error.msg.lower()})"


def yaml_problem(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    """The line, or 0, and the message."""
    mark = error.context_mark or error.problem_mark
    near = "\n".join((mark.buffer or "").splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
    hints = [hint for text, hint in _HINTS.items() if text in near]
    hints += ["indent with spaces, not tabs"] * (r"'\t'" in str(error.problem))
    cause = ", ".join(filter(None, [error.context, error.problem]))
    return mark.line + 1 if mark else 0, "; ".join([f"not valid YAML: {cause}", *hints])
