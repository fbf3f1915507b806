"""Passwords as people type them: in sentences, and to the usual clients."""

import pytest

from observer.capture.redact import redact

SENTENCES = [
    'The staging password is "{}"',
    "the password is `{}`",
    "We use the shared staging database, the db password for staging is {}",
    "I changed the password to {}",
    "The password for user01 on db2.example.com is {}, try again.",
    "log in as admin with password {} and look",
    "use {} as the password",
    "{} is the new password",
    "pw is **{}**",
    "the login is admin / {}.",
    "user: admin, pass: {}",
    "the pass is {}",
    "set the db password = {} and retry",
    "try my old password ({})",
    "Here is the password:\n\n{}\n",
    "the password is\n{}",
    "Password -> {}",
    "p/w is {}",
    "db pass: {}",
    "the root password, {}, was rotated",
    "log in with admin / {}",
    "login with root:{}",
    "sign in as bob with {}",
    "the login for grafana is admin / {}",
    "the creds are {}",
    "Das Datenbankpasswort für Staging lautet {}",
    "Ich habe das Kennwort auf „{}“ geändert",
    "le mot de passe de la base est « {} »",
    "la contraseña de staging es {}.",
    "a senha do banco é {}",
    "la password del database è {}",
    "het wachtwoord is {}",
    "hasło do bazy to {}",
    "veritabanı şifresi {}",
    "Пароль от базы — {}",
    "зайди с паролем {}",
    "数据库密码是{}，请重试",
    "測試環境的密碼：{}",
    "パスワードは「{}」です",
    "DB 비밀번호는 {}입니다",
    "mật khẩu là {}",
    "kata sandinya adalah {}",
    "كلمة المرور هي {}",
    "पासवर्ड {} है",
]
COMMANDS = [
    "curl -su admin:{} https://x.example",
    "curl https://x.example \\\n  --user 'admin:{}'",
    "mysql -h db \\\n  -u root \\\n  -p{} shop",
    "mariadb-dump -u root -p'{}' shop",
    "mongosh -u app -p {} shop",
    "sqlcmd -S db -U sa -P '{}' -Q 'select 1'",
    "sqlplus scott/{}@orcl",
    "redis-cli -h cache -a {} ping",
    "ldapsearch -x -D cn=admin -w {} uid=a",
    "keytool -list -storepass {} -keystore a.jks",
    "openssl enc -d -k {} -in a.enc",
    "vault login {}",
    "net use z: /user:dev {}",
    "ConvertTo-SecureString '{}' -AsPlainText -Force",
    "kubectl create secret generic db --from-literal=password={}",
    "unzip -P {} a.zip",
    "smbclient //files/a -U dev%{}",
    "htpasswd -bc users.txt dev {}",
    "rabbitmqctl add_user app {}",
    "aws configure set aws_secret_access_key {}",
    "echo {} | docker login -u a --password-stdin",
    "echo 'dev:{}' | sudo chpasswd",
    "psql 'host=db user=app password={}'",
    "DB_CREDS=admin:{} make up",
    "export POSTGRES_PASS={}",
    "GRAFANA_PW={} make up",
    "REDISCLI_AUTH={} redis-cli ping",
    "Driver=x;Server=db;Uid=sa;Pwd={};",
    "  - name: DB_PASS\n    value: {}",
    "smtp:\n  user: a\n  pass: '{}'",
    "ALTER USER app IDENTIFIED WITH mysql_native_password BY '{}';",
]


@pytest.mark.parametrize("password", ["Kevemibo10!", "tolu4rine", "r0ka#Vu-9"])
@pytest.mark.parametrize("form", SENTENCES + COMMANDS)
def test_the_password_goes_and_the_rest_stays(form, password):
    assert redact(form.format(password)) == form.format("[redacted]")


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("the wifi password is {}.", "marlinspike"),
        ('the passphrase is "{}"', "purple walrus eats figs"),
        ("the PIN is {}.", "4829"),
        ("PIN: {}", "4829"),
        ("the pin for the card is {}", "4829"),
        ("die PIN ist {}", "4829"),
        ("ADMIN_PIN={}", "482913"),
        ("the api key is {}", "tolu4rine"),
        ("my API key: {}", "tolu4rine"),
        ("the encryption key is {}, keep it safe", "hunter2"),
        ("the token for staging is {}", "tolu4rine"),
        ("the secret is {}.", "tolu4rine"),
        ("Der API-Schlüssel ist {}", "tolu4rine"),
        ("密钥是{}", "tolu4rine"),
        ("the passcode is {}", "482913"),
        ("mysql -uroot -p'{}' shop", "two words"),
        ("the deploy token is {}", "9f3a71c2e8b44d05a6c1"),
    ],
)
def test_plain_words_and_digits_go_when_they_are_plainly_given(form, secret):
    assert redact(form.format(secret)) == form.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "The password is incorrect.",
        "The password is hashed with argon2id, not sha256.",
        "The password is in config/db2.yml, and the password for user01 is missing.",
        "Reset the password. Then deploy build2024a.",
        "the password is `required`, and is read from `DB_PASSWORD`",
        "Passwords must be 12-character strings; see auth.py:120",
        "the token is valid for 3600s and the secret is base64",
        "Das Passwort ist falsch. La contraseña es incorrecta. 密码是错误的",
        "mysql -u root -p shop; mysql -P3306 -h db; docker run mongo -p 27017:27017",
        "vault login -method=oidc; vault login token=$T; the pin is 2024.1; the second pass is O(n2)",
        "login: src/auth2/login.py, and the password (sha256) is kept",
        "pwd is C:/Users/jan1/src; $pwd = 'D:\\Jan\\x1'; POSH_PWD=C:/Users/Jan/x",
        "the password is in @scope/vault2, and the api key is in vault2",
        "the secret is db-creds-v2. The next token is int64_t. The api key is `stripe_v2`",
        "pin numpy to 1264, the pin is 13, spin: 4829, pin=1024",
        "connect(host=host, user=user, password=db2_password)",
        "mkdir -p out && zip -r a.zip out",
        "echo $TOKEN | docker login -u a --password-stdin",
        "tests pass: 120, first_pass = 'layout', pwd: /srv/app2, MIN_PASS=3",
    ],
)
def test_talk_about_passwords_survives(text):
    assert redact(text) == text
