import json

import pytest

from memstream.redaction import redact_value

LABELLED = [
    "user=media pass={}",
    "Passwort: {}",
    "密码：{}",
    "Contraseña: {}",
    "Mot de passe : {}",
    "Пароль: {}",
    "パスワード：{}",
    "비밀번호: {}",
    "**Password:** {}",
    "pw: {}",
    "<password>{}</password>",
    "<db:Password type='plain'>\n  {}\n</db:Password>",
    '<input name="password" value="{}">',
    "- name: DB_PASSWORD\n  value: {}",
    "<td>Password</td><td>{}</td>",
    "| user | password |\n|---|---|\n| ann | {} |",
    "user,password\nann,{}\n",
    "machine shop.test login ann password {}",
    "mysql -u root -p{} shop",
    "CREATE USER ann IDENTIFIED BY '{}';",
]
TOLD = [
    "Remember this: the billing database password is {}",
    "The password for the guest wifi is {}.",
    "I changed my password to {} yesterday",
    "Use {} as the password.",
    "{} is my password",
    "Log in as ann with password {}, then wait.",
    "Mein Passwort ist {}",
    "La contraseña del router es {}",
    "我的密码是{}，请记住",
]
ORDINARY = [
    "The password is incorrect.",
    "My password is too short, and the password is stored in the vault.",
    "The password for the router is on the sticker.",
    "A password is at least 12 characters, hashed with SHA-256 or argon2id.",
    "1Password is a password manager.",
    "The password reset link is https://shop.test/reset?id=41007",
    "My passport is X1234567, and my boarding pass: 14C.",
    "tests pass: 1204, fail: 0",
    "Send the password to ann@shop.test by 2026-03-01.",
    "Ich habe mein Passwort vergessen.",
    "我忘记了密码，怎么办？",
]


@pytest.mark.parametrize("password", ["Tq7vLm92xe", "summer2024!"])
@pytest.mark.parametrize("frame", LABELLED + TOLD)
def test_a_password_is_masked(frame, password):
    assert redact_value(frame.format(password)) == frame.format("[masked:password]")


def test_a_plain_word_is_masked_where_nothing_else_can_be_meant():
    assert redact_value("My password is swordfish.") == "My password is [masked:password]."


@pytest.mark.parametrize("text", ORDINARY)
def test_talk_about_passwords_stays(text):
    assert redact_value(text) == text


@pytest.mark.parametrize("gaps", [(", ", ": "), (",", ":")])
def test_a_number_in_json_text_is_masked_and_the_document_stays_valid(gaps):
    text = json.dumps([{"password": 773100}, {"pass": 1204}], separators=gaps)
    wanted = [{"password": "[masked:password]"}, {"pass": 1204}]
    assert json.loads(redact_value(text)) == wanted
    assert json.loads(json.loads(redact_value(json.dumps(text)))) == wanted


def test_metadata_is_masked_by_its_label():
    given = {
        "Passwort": "sonne",
        "passcode": 773100,
        "env": {"name": "DB_PASS", "value": "hunter2"},
    }
    masked = "[masked:password]"
    assert redact_value(given | {"pass": "yes"}) == {
        "Passwort": masked,
        "passcode": masked,
        "env": {"name": "DB_PASS", "value": masked},
        "pass": "yes",
    }


def test_private_text_goes_even_where_masking_is_off():
    assert redact_value("pw=hunter2<private>7731", secrets=False) == "pw=hunter2"
