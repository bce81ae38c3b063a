"""What a template raises. The template itself adds the file and the line."""


class TemplateFault(Exception):
    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.hint = hint
