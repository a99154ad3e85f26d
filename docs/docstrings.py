"""Docstrings are written for `help`. For the site, their options become a list, and their examples code."""

import re

import griffe

OPTION = re.compile(r"^(\w+(?:, \w+)*): ", re.MULTILINE)


def as_markdown(paragraph):
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    return OPTION.sub(r"- **\1**: ", paragraph) if OPTION.match(paragraph) else paragraph


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = "\n\n".join(map(as_markdown, obj.docstring.value.split("\n\n")))
