"""A notebook's Markdown as HTML, and the questions that it asks."""

import re
from collections.abc import Collection, Iterator
from html import escape
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from hwtools.report.formulas import formula


class _Renderer(IPythonRenderer):
    def __init__(self, pages: Collection[str], attachments: Any) -> None:
        super().__init__(escape=False, attachments=attachments)
        self.pages = pages

    def link(self, text: str, url: str, title: str | None = None) -> str:
        parts = urlsplit(url)
        if unquote(parts.path).removesuffix(".ipynb") in self.pages:
            return super().link(text, url.replace(".ipynb", ".html"), title)
        if parts.scheme or not parts.path:
            return super().link(text, url, title)
        return f'<span title="{escape(url)}">{text}</span>'  # a file that the report lacks

    def inline_math(self, body: str) -> str:
        return formula(body, display=False)

    def block_math(self, body: str) -> str:
        return formula(body, display=True)

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(f"\\begin{{{name}}}{body}\\end{{{name}}}")


def to_html(markdown: str, pages: Collection[str] = (), attachments: Any = None) -> str:
    """`pages` names the notebooks that have a page beside this one, for links to lead to."""
    html = str(MarkdownWithMath(renderer=_Renderer(pages, attachments)).render(markdown))
    # A browser would let a line start with the full stop that follows a formula.
    return re.sub(
        r"\(?<math>(?:(?!</math>).)*</math>[.,;:?)]+", r'<span class="whole">\g<0></span>', html
    )


class Heading(NamedTuple):
    level: int
    anchor: str
    words: str


def headings(html: str) -> Iterator[Heading]:
    """The sections and subsections of a page."""
    for match in re.finditer(r'<h([23]) id="(.*?)">(.*?)<a class="anchor-link"', html):
        words = BeautifulSoup(f"<p>{match[3]}</p>", "html.parser").get_text()
        yield Heading(int(match[1]), match[2], words)


class Question(NamedTuple):
    """`answer` is HTML: the first paragraph of the Markdown cell tagged `answer:ID`."""

    id: str
    title: str
    anchor: str
    answer: str


def questions(notebook: dict[str, Any]) -> Iterator[Question]:
    """The questions of a notebook, given as its JSON. Each has a heading that opens with its id."""
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "markdown"]
    text = "\n".join("".join(cell["source"]) for cell in cells)
    for cell in cells:
        for tag in cell["metadata"].get("tags", []):
            role, _, name = tag.partition(":")
            asked = role == "answer" and re.search(rf"(?m)^###? {re.escape(name)}( .*)?$", text)
            if asked:
                (heading,) = headings(to_html(asked[0]))
                opening = "".join(cell["source"]).partition("\n\n")[0]
                answer = to_html(opening.removeprefix("**Answer.** "))
                yield Question(name, heading.words.removeprefix(name), heading.anchor, answer)
