"""Text for a notebook that differs from one machine to the next."""

import html


def note(text: object) -> None:
    """Show text that depends on the machine. It goes out as HTML, which tests do not compare."""
    from IPython import display

    shown = f'<pre style="white-space: pre-wrap">{html.escape(str(text))}</pre>'
    display.display({"text/html": shown}, raw=True)
