"""What a link and its passes open, and what they do not."""

import re

import httpx
import pytest

from cluster.client import Client
from cluster.web.dashboard.logins import LINK_SECONDS, SESSION_SECONDS, Logins
from cluster.web.serve import _announce_dashboard
from tests.support.browser import login_link


def test_codes_and_passes_expire_and_belong_to_one_token_and_purpose():
    now = [1000.0]
    logins = Logins("token", lambda: now[0])
    first, second = (logins.new_link().partition("=")[2] for _ in range(2))
    assert [logins.spend(code) for code in (first, first, "", "é")] == [True, False, False, False]
    page, api, asked = logins.new_pass("page"), logins.new_pass("api"), "GET /api/overview"
    now[0] += LINK_SECONDS
    assert not logins.spend(second)
    assert Logins("token", lambda: now[0]).opens_api(api, asked)
    assert not Logins("another", lambda: now[0]).opens_api(api, asked)
    assert not logins.opens_api(page, asked) and not logins.opens_api("9" + api, asked)
    now[0] += SESSION_SECONDS
    assert not logins.opens_api(api, asked) and not logins.opens_page(page, "GET /")


@pytest.mark.parametrize(
    ("host", "is_terminal", "has_link"),
    [("127.0.0.1", False, True), ("0.0.0.0", True, True), ("0.0.0.0", False, False)],
)
def test_no_link_goes_into_the_log_of_a_pool_that_others_can_reach(
    host, is_terminal, has_link, monkeypatch, caplog
):
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
    with caplog.at_level("INFO", "topology.pool"):
        _announce_dashboard("http://127.0.0.1:6627", host, Logins("token"))
    assert ("/login?code=" in caplog.text, "topology dashboard" in caplog.text) == (has_link, not has_link)


def test_a_browser_may_do_only_what_the_page_does_and_only_from_the_page(start_pool):
    pool = start_pool(0)
    with httpx.Client(base_url=Client().url, timeout=60, trust_env=False) as browser:
        for path in ("/", "/login", "/login?code=wrong", "/static/js/main.js", "/api/overview"):
            assert browser.get(path).status_code == 401
        answer = browser.get(login_link(pool.output))
        assert "HttpOnly" in answer.headers["Set-Cookie"]
        assert "default-src 'none'" in (policy := answer.headers["Content-Security-Policy"])
        assert "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert answer.headers["Referrer-Policy"] == "no-referrer"

        def status(method, path, **headers):
            return browser.request(method, path, headers=headers).status_code

        assert status("GET", "/static/js/main.js") == 200
        assert status("GET", "/static/%2e%2e/routes.py") == 404
        assert status("GET", "/api/overview") == status("POST", "/api/topologies/a/kill") == 401
        assert 'name="api-pass" content=""' in browser.get("/login").text

        browser.headers["Authorization"] = "Bearer " + re.search('"api-pass" content="(.+)"', answer.text)[1]
        assert status("GET", "/api/overview") == 200
        assert status("POST", "/api/topologies/a/kill") == 404
        for path in ("/api/topologies", "/api/hosts", "/api/logins", "/rules"):
            assert status("POST", path) == 401
        assert status("GET", "/api/hosts/a/orders") == status("GET", "/api/projects/a") == 401
        for site in ("cross-site", "same-site"):
            assert status("POST", "/api/topologies/a/kill", **{"Sec-Fetch-Site": site}) == 403
