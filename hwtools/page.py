"""An executed notebook as a web page."""

import re
from html import escape
from typing import Any
from urllib.parse import unquote, urlsplit

from nbconvert.filters.ansi import ansi2html
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from hwtools.jobs import Job, Outcome
from hwtools.report import TEMPLATES


class _Prose(IPythonRenderer):
    """Markdown whose links lead to the report's pages, and whose formulas are marked for MathJax.

    MathJax then reads no other text, so that "$5 or $6" in a table stays as it is.
    """

    def __init__(self, neighbours: tuple[str, ...], attachments: Any) -> None:
        super().__init__(escape=False, attachments=attachments)
        self.neighbours = neighbours

    def link(self, text: str, url: str, title: str | None = None) -> str:
        parts = urlsplit(url)
        if unquote(parts.path).removesuffix(".ipynb") in self.neighbours:
            return super().link(text, url.replace(".ipynb", ".html"), title)
        if parts.scheme or not parts.path:
            return super().link(text, url, title)
        return f'<span title="{escape(url)}">{text}</span>'  # a file that the report lacks

    def inline_math(self, body: str) -> str:
        return f'<span class="tex">\\({escape(body)}\\)</span>'

    def block_math(self, body: str) -> str:
        return f'<span class="tex display">\\[{escape(body)}\\]</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(f"\\begin{{{name}}}{body}\\end{{{name}}}")


def render(notebook: NotebookNode, job: Job, outcome: Outcome) -> str:
    """The page needs no network: figures are inside it, and MathJax is in the report's folder."""

    def prose(text: str, attachments: Any = None) -> Any:
        return MarkdownWithMath(renderer=_Prose(job.neighbours, attachments)).render(text)

    formatter = HtmlFormatter()
    return TEMPLATES.get_template("notebook.html").render(
        title=job.title,
        job=job,
        outcome=outcome,
        cells=notebook.cells,
        prose=prose,
        code=lambda source: highlight(source, PythonLexer(), formatter),
        terminal=ansi2html,
        colours=re.sub(r"(?m)^(?!\.highlight ).*\n", "", formatter.get_style_defs(".highlight")),
    )
