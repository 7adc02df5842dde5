"""The page that asks a browser for the proxy's token. Nothing from the request is written into it."""

from starlette.responses import HTMLResponse

PUBLIC_FILES = ("/status/page/style.css", "/status/page/icon.svg")  # what it needs to be drawn
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · tokenweir</title>
<link rel="icon" href="/status/page/icon.svg">
<link rel="stylesheet" href="/status/page/style.css">
<header><h1><img src="/status/page/icon.svg" alt="" width="22" height="22">tokenweir</h1></header>
<form class="card sign-in" action="/status">
  <h2>{title}</h2>
  <p>It is the <code>token</code> setting of the proxy. If you set none, it is in the file <code>token</code>
  in the proxy's data folder (<code>~/.local/share/tokenweir</code> on Linux).</p>
  <input name="token" type="password" aria-label="Token" required autofocus>
  <button>Sign in</button>
</form>
</html>
"""


def sign_in_page(gave_token: bool) -> HTMLResponse:
    title = "This proxy needs its token"
    if gave_token:
        title = "That is not this proxy's token"
    return HTMLResponse(_PAGE.format(title=title), 401, _HEADERS)
