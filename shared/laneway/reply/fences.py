"""Code fences as they stand in Markdown source, which is all there is while a reply is being written."""

import re

CONTAINER = re.compile(r"[ \t>]{0,24}(?:(?:[-*+]|\d{1,3}[.)]) {1,4})?")
"""What may stand before a fence on its line: indentation, quotes and a list's marker."""

OPENER = re.compile(r"(`{3,}+)[^`\n]*|(~{3,}+).*")
