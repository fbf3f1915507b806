"""Made-up secrets, assembled at run time so that no scanner finds one in the source."""

import random
import string
from typing import NamedTuple

ALPHANUMERIC = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"


class Secret(NamedTuple):
    kind: str
    value: str  # must appear nowhere
    text: str  # the value as it would be met


def made_up_secrets(seed=0):
    chance = random.Random(seed)

    def noise(length, alphabet=ALPHANUMERIC):
        return "".join(chance.choices(alphabet, k=length))

    def token(kind, prefix, length, alphabet=ALPHANUMERIC):
        value = noise(length, alphabet)
        return Secret(kind, value, prefix + value)

    def placed(kind, template, value=None):
        value = value or noise(24)
        return Secret(kind, value, template.replace("§", value))

    def key_block(kind, label, separator="\n", begin=True, end=True):
        body = [noise(64), noise(64), noise(22) + "=="]
        lines = [f"-----BEGIN {label}-----"] * begin + body + [f"-----END {label}-----"] * end
        return Secret(kind, body[1], separator.join(lines))

    private_key = "PRIVATE" + " KEY"
    return [
        token("anthropic", "sk-ant-api03-", 90),
        token("openai", "sk-proj-", 60),
        token("openai-legacy", "sk-", 48),
        token("github", "ghp_", 36),
        token("github-fine-grained", "github_pat_", 70),
        token("gitlab", "glpat-", 20),
        token("aws-key-id", "AKIA", 16, UPPER),
        token("google-api", "AIza", 35),
        token("google-oauth", "ya29.", 60),
        token("google-client", "GOCSPX-", 28),
        token("entra", "abc8Q~", 34),
        token("slack", "xoxb-1234-", 30),
        token("stripe", "sk_live_", 24),
        token("stripe-webhook", "whsec_", 32),
        token("sendgrid", f"SG.{noise(22)}.", 43),
        token("twilio", "SK", 32, HEX),
        token("mailgun", "key-", 32, HEX),
        token("npm", "npm_", 36),
        token("pypi", "pypi-AgE", 60),
        token("hugging-face", "hf_", 34),
        token("groq", "gsk_", 52),
        token("xai", "xai-", 80),
        token("digitalocean", "dop_v1_", 64, HEX),
        token("shopify", "shpat_", 32, HEX),
        token("docker", "dckr_pat_", 27),
        token("vault", "hvs.", 40),
        token("databricks", "dapi", 32, HEX),
        token("linear", "lin_api_", 40),
        token("tailscale", "tskey-auth-", 40),
        token("age", "AGE-SECRET-KEY-1", 58, UPPER),
        token("telegram", "123456789:AAF", 32),
        token("discord", f"M{noise(23)}.{noise(6)}.", 27),
        token("jwt", f"eyJ{noise(30)}.eyJ{noise(50)}.", 43),
        token("slack-webhook", "https://hooks.slack.com/services/T01/B01/", 24),
        token("discord-webhook", "https://discord.com/api/webhooks/1234/", 60),
        key_block("rsa-key", f"RSA {private_key}"),
        key_block("ssh-key-without-end", f"OPENSSH {private_key}", end=False),
        key_block("key-without-beginning", f"EC {private_key}", begin=False),
        key_block("key-in-json", private_key, separator="\\n"),
        key_block("key-in-diff", f"PGP {private_key} BLOCK", separator="\n+"),
        placed("database-url", "postgres://app:§@db.example.com/shop"),
        placed("url-without-user", "redis://:§@cache.example.com:6379"),
        placed("url-token", "https://§@git.example.com/shop.git"),
        placed("query", "https://example.com/v1?access_token=§&page=2"),
        placed("signed-url", "https://example.com/blob?sv=1&sig=§"),
        placed("bearer", "curl -H 'Authorization: Bearer §' example.com"),
        placed("basic", "Authorization: Basic §"),
        placed("api-key-header", "X-Api-Key: §"),
        placed("cookie", "Cookie: sessionid=§; theme=dark"),
        placed("variable", "PGPASSWORD=§ psql", "made-up-" + noise(6, string.ascii_lowercase)),
        placed("export", 'export DEPLOY_TOKEN="§"'),
        placed("dotenv-diff", "+ACME_KEY=§", noise(4, HEX) + "1a2b3c" + noise(22, HEX)),
        placed("aws-secret", "aws_secret_access_key = §", f"{noise(20)}/{noise(19)}"),
        placed("option", "deploy --password § --force"),
        placed("option-equals", "deploy --api-key=§"),
        placed("curl-user", "curl -u admin:§ example.com"),
        placed("mysql", "mysql -u root -p§ shop"),
        placed("sshpass", "sshpass -p § ssh host"),
        placed("docker-login", "docker login -u dev -p § example.com"),
        placed("json", '{"client_secret": "§"}'),
        placed("json-in-json", '"{\\"apiKey\\":\\"§\\"}"'),
        placed("yaml", "db:\n  password: §\n", noise(12, string.ascii_lowercase)),
        placed("kubernetes", "- name: DB_PASSWORD\n  value: §"),
        placed("xml", "<password>§</password>"),
        placed("python", "SECRET_KEY: str = '§'", f"{noise(9)}#(!{noise(9)}"),
        placed("connection-string", "Server=db;AccountKey=§;Pooling=true"),
        placed("sql", "CREATE USER app WITH PASSWORD '§';"),
        placed("netrc", "machine example.com login dev password §\n"),
        placed("npmrc", "//example.com/:_authToken=§"),
        placed("prose", "the password is § for now", "7" + noise(11)),
        placed("prose-key", "use the key § for staging", "aB3" * 2 + noise(4) + "x9Yz" * 3),
        placed("default", 'os.getenv("DB_PASSWORD", "§")', "7" + noise(11)),
        placed("go-dsn", "app:§@tcp(db:3306)/shop"),
        placed("url-with-slash", "postgres://app:§@db/shop", f"a{noise(9)}/{noise(9)}"),
        placed("auth-pair", 'get(url, auth=("dev", "§"))'),
        placed("sudo", "echo § | sudo -S reboot"),
        placed("private", "<private>my address is §</private>"),
    ]


SECRETS = made_up_secrets()
