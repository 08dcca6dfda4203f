"""What the API hides of a definition, and puts back."""

import pytest

from cluster.services.rules.passwords import MASK, hide, restore
from topology.api.errors import BadSetting


def action_with(secret):
    return [
        {"url": f"postgres://etl:{secret}@db/x"},
        {"dburl": f"jdbc:vertica://etl:{secret}@db/x"},
        {"server": f"etl:{secret}@broker:1883"},
        {"url": f"https://{secret}@host/hook"},
        {"headers": {"X-Auth": secret, "Key": secret, "Accept": "text/plain"}},
        {"password": secret, "key": "{{.dev}}"},
    ]


@pytest.mark.parametrize("secret", ["plain", "two words", "it's", 'a"b'])
def test_a_secret_is_hidden_and_restored(secret):
    assert hide(action_with(secret)) == action_with(MASK)
    edited = [it | {"sendSingle": True} for it in action_with(MASK)]
    assert restore(edited, action_with(secret)) == [it | {"sendSingle": True} for it in action_with(secret)]
    for action in edited:
        with pytest.raises(BadSetting, match="Give the password again"):
            restore(action, None)


def test_a_query_keeps_all_but_its_secrets():
    url = "https://host:8443/a@b?code={0}&zipcode=1&pwd={0}&api_key={0}"
    assert hide({"url": url.format("abc")}) == {"url": url.format(MASK)}


def test_a_reference_is_shown():
    assert hide(action_with("${SECRET}")) == action_with("${SECRET}")
