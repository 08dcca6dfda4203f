"""The dashboard in headless Chromium, on a real pool and a real local run."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cluster.client import Client
from tests.dashboard.job import MARKUP
from tests.support.browser import login_link
from tests.support.pool import cli, write_project
from tests.support.waiting import free_port

PASSWORD = "swordfish-42"


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("STEERING", str(tmp_path))
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    return write_project(tmp_path / "shop", Path(__file__).with_name("job.py").read_text())


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def node(page, name):
    return page.locator(f".node[data-name={name}]")


def state(page):
    return page.locator("h1 + .pill")


def find_what_is_slow_and_failing(page):
    expect(node(page, "store")).to_contain_text("Bottleneck")
    expect(page.locator(".findings")).to_contain_text(re.compile(r"store is busy \d+% of the time"))
    expect(page.locator(".edge.held-up").last).to_contain_text(re.compile(r"[1-9][\d.]*/s"))
    expect(page.locator("tr", has_text="feed").first).to_contain_text("1,234")

    node(page, "check").click()
    detail = page.locator(".detail")
    expect(detail.locator("pre", has_text="raise KeyError")).to_be_visible()
    expect(detail.locator("tr", has_text=MARKUP)).to_contain_text("/s")
    expect(detail.locator("figure", has_text="Latency")).to_contain_text(re.compile(r"p99\s*[\d.]+ .?s"))
    press(page, "Sample")
    expect(page.locator(".samples pre")).to_contain_text(f'"text":"{MARKUP}","id":{(1 << 62) + 1}')

    page.get_by_role("link", name="Workers and logs").click()
    expect(page.locator("td", has_text="store[0]")).to_be_visible()
    expect(page.locator(".log")).to_contain_text(f"ValueError: {MARKUP} for ***")


def replay_the_dead_letters(page, steering):
    # A finding may have such a link too.
    page.locator("nav.tabs").get_by_role("link", name="Dead letters").click()
    expect(page.locator(".letter")).to_have_count(2)
    (letter := page.locator(".letter", has_text="ValueError")).locator("summary").click()
    expect(letter.locator("pre").last).to_contain_text("raise ValueError")
    expect(letter.locator("pre").first).to_contain_text(MARKUP)
    assert PASSWORD not in page.content()
    expect(page.locator("main img")).to_have_count(0)
    (steering / "mended").touch()
    press(page, "Replay all")
    expect(page.get_by_text("No dead letters.")).to_be_visible()


def pause_and_resume(page):
    press(page, "Deactivate")
    expect(state(page)).to_have_text("inactive")
    press(page, "Activate")
    expect(state(page)).to_have_text("active")


def keep_the_buttons_in_place(page):
    """Else a click that a redraw interrupts is lost, or lands on another button."""
    buttons = page.locator(".heading", has=page.locator("h1")).get_by_role("button").element_handles()
    draining = Client().get("topologies", "shop") | {"state": "draining"}  # A real drain may end unseen.
    page.route(re.compile(r"/api/topologies/shop\??$"), lambda route: route.fulfill(json=draining))
    expect(state(page)).to_contain_text("draining")
    shown = [(it.text_content(), it.is_enabled()) for it in buttons]
    assert shown == [("Deactivate", False), ("Rebalance", False), ("Kill", True)]
    page.unroute_all(behavior="wait")


def kill(page):
    press(page, "Kill")
    page.get_by_label("Seconds to drain").fill("0")
    press(page.locator("dialog"), "Kill")


def test_an_operator_finds_and_mends_faults_on_a_pool(job, pool, page, tmp_path):
    cli("submit", job)
    page.goto(login_link(pool.output))
    page.get_by_role("link", name="shop").click()
    find_what_is_slow_and_failing(page)
    replay_the_dead_letters(page, tmp_path)
    pause_and_resume(page)

    press(page, "Rebalance")
    page.get_by_label("store").fill("5000")
    press(page.locator("dialog"), "Rebalance")
    expect(page.locator("#toast")).to_contain_text("the limit is 2048")
    press(page, "Rebalance")
    page.get_by_label("store").fill("3")
    press(page.locator("dialog"), "Rebalance")
    expect(node(page, "store")).to_contain_text(re.compile(r"Store . 3"))
    expect(state(page)).to_have_text("active")

    keep_the_buttons_in_place(page)
    kill(page)
    expect(state(page)).to_have_text("killed")
    pool.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("What is shown is old")


def test_a_local_run_has_the_same_dashboard_and_shows_a_stuck_call(job, background, page, tmp_path):
    run = background("run", job, "--ui")
    run.await_output("Dashboard: ")
    page.emulate_media(color_scheme="dark")
    page.goto(login_link(run.output))
    find_what_is_slow_and_failing(page)
    expect(page.get_by_role("button", name="Rebalance")).to_have_count(0)
    replay_the_dead_letters(page, tmp_path)
    pause_and_resume(page)

    (tmp_path / "stuck").touch()
    expect(node(page, "store")).to_contain_text("Stuck")
    node(page, "store").click()
    expect(page.locator(".detail pre", has_text="It hangs here")).to_be_visible()
    (tmp_path / "stuck").unlink()
    kill(page)
    assert run.process.wait(60) == 0, run.output


def test_a_link_logs_in_once_and_the_rules_and_tables_are_listed(start_pool, page, tmp_path):
    pool = start_pool(1, env={"MQTT_SOURCE__DEFAULT__SERVER": f"tcp://127.0.0.1:{free_port()}"})
    client, link = Client(), cli("dashboard").stdout.strip()
    page.goto(link)
    expect(page.get_by_text("Nothing runs here.")).to_be_visible()
    assert page.url == client.url + "/"
    assert client.token not in pool.output + link + page.content() + json.dumps(page.context.storage_state())
    page.goto(link)  # Spent, but this browser is logged in.
    expect(page.get_by_text("Nothing runs here.")).to_be_visible()
    stranger = page.context.browser.new_page()
    assert stranger.goto(link).status == 401
    expect(stranger.get_by_text("topology dashboard")).to_be_visible()

    def post(path, body):
        client.request("POST", path, {}, json.dumps(body).encode(), 60, root="")

    sql = f'SELECT t FROM air WHERE room = "{MARKUP}"'
    post(("streams",), {"sql": 'CREATE STREAM air () WITH (TYPE="mqtt", DATASOURCE="air")'})
    post(("rules",), {"id": "warm", "sql": sql, "actions": [{"log": {}}], "triggered": False})
    page.get_by_role("link", name="Rules").click()
    expect(page.locator("tr", has_text="warm")).to_contain_text("stopped")
    expect(page.locator("pre")).to_have_text(sql)
    expect(page.locator("tr", has_text="CREATE STREAM air")).to_be_visible()

    page.get_by_role("link", name="Tables").click()
    expect(page.get_by_text("No tables.")).to_be_visible()
    column = {"name": "device", "type": "text", "source": "DeviceId", "key": "Partition"}
    ends = {
        "source": "mqtt",
        "options": {"url": f"mqtt://127.0.0.1:{free_port()}", "topic": "air"},
        "target": f"sqlite:///{tmp_path}/air.db",
    }
    client.post(
        "streaming",
        "setup",
        body={"ends": ends, "tables": [{"keyspace": "home", "table": "air", "columns": [column]}]},
    )
    expect(page.locator("summary")).to_contain_text("home.air")
