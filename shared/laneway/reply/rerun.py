"""After a crash, a handler says everything again and a model goes on. Neither may show anything twice."""


class Rerun:
    """Holds new text back for as long as it repeats what earlier tries said."""

    def __init__(self, said: str) -> None:
        self._said = said
        self._repeated: int | None = 0

    def new_part(self, text: str, lead: str) -> str:
        """What `text` adds to the reply. `lead` is the white space with which this try began."""
        said, at = self._said, self._repeated
        if at is None:
            return text
        overlap = text[: len(said) - at]
        if not said.startswith(overlap, at):
            self._repeated = None
            return (lead or ("" if said[-1].isspace() else "\n\n")) + said[:at] + text
        at += len(overlap)
        self._repeated = at if at < len(said) else None
        return text[len(overlap) :]
