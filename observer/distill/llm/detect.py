"""Which models the user could choose. It opens no connection, and chooses nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from observer.distill.llm import catalog
from observer.distill.llm.agents import COMMANDS
from observer.records.codec import stated
from observer.store.config import ModelConfig

# A session of 100 tool calls, rounded up from scripts/benchmarks/spend.py.
SESSION_CALLS = 6
SESSION_INPUT_TOKENS = 15_000
SESSION_OUTPUT_TOKENS = 4_000

_NETWORK = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
_KEYCHAIN = ("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")  # how a program finds it on Linux
_ANTHROPIC = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS")
_VERTEX = ("ANTHROPIC_VERTEX_PROJECT_ID", "ANTHROPIC_VERTEX_BASE_URL", "CLOUD_ML_REGION")
_GOOGLE = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT")
_BEDROCK = ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL", "AWS_REGION", "AWS_DEFAULT_REGION")
_AWS = (
    *("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
)
_VERTEX_ENDINGS = ("PROJECT", "LOCATION", "CREDENTIALS", "API_BASE")
_CLAUDE = ("PATH", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")
_VARIABLES = {"anthropic": _ANTHROPIC, "vertex": _VERTEX + _GOOGLE, "bedrock": _BEDROCK + _AWS, "claude-cli": _CLAUDE}
_LITELLM_ALSO_READS = {
    "anthropic": _ANTHROPIC,
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"),
    "bedrock": (*_BEDROCK, *_AWS, "AWS_REGION_NAME", "AWS_PROFILE_NAME", "AWS_BEDROCK_RUNTIME_ENDPOINT"),
    "gemini": ("GOOGLE_API_KEY",),
    "openai": ("OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
    "openrouter": ("OR_API_KEY",),
    "vertex_ai": (*_GOOGLE, *(f"{stem}_{end}" for stem in ("VERTEXAI", "VERTEX") for end in _VERTEX_ENDINGS)),
}
_THROUGH_LITELLM = (
    ("OpenAI", "OPENAI_API_KEY", "openai/gpt-6-luna"),
    ("Gemini", "GEMINI_API_KEY", "gemini/gemini-3.1-flash-lite"),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    provider: str
    label: str
    cost: str  # the likely cost, in words
    settings: dict[str, str]  # for [model] in config.toml


def detect(environ: Mapping[str, str]) -> list[Offer]:
    """Best first: the agents themselves, then what Claude Code is set to use, then a key."""

    def has(*names: str) -> bool:
        return any(environ.get(name, "").lower() not in ("", "0", "false") for name in names)

    found = []
    if any(command.find(environ) for command in COMMANDS.values()):
        found.append(_offer("a small model of each session's own agent, with no key", "agent"))
    if has("CLAUDE_CODE_USE_VERTEX", "ANTHROPIC_VERTEX_PROJECT_ID"):
        found.append(_offer("Claude Haiku on Vertex AI", "vertex"))
    if has("CLAUDE_CODE_USE_BEDROCK", "AWS_BEARER_TOKEN_BEDROCK"):
        found.append(_offer("Claude Haiku on Bedrock", "bedrock"))
    if has("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        found.append(_offer("Claude Haiku with your Anthropic key", "anthropic"))
    for maker, key, name in _THROUGH_LITELLM:
        if has(key):
            found.append(_offer(f"{name.rpartition('/')[2]} with your {maker} key", "litellm", name, key))
    return found


def needed_variables(model: ModelConfig, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The names in `environ` that a daemon started without it would miss."""
    if model.provider == "none":
        return ()
    names = [model.api_key_env, *_VARIABLES.get(model.provider, ()), *_NETWORK]
    if model.provider == "litellm":
        maker = catalog.maker(model)
        names += [f"{maker.upper()}_{ending}" for ending in ("API_KEY", "API_BASE", "BASE_URL", "API_VERSION")]
        names += _LITELLM_ALSO_READS.get(maker, ())
    if model.provider == "agent":
        present = [command for command in COMMANDS.values() if command.find(environ)]
        patterns = [each for command in present for each in (*command.variables, *command.named_variables(environ))]
        names += [*_KEYCHAIN, *(name for name in environ if any(fnmatchcase(name, each) for each in patterns))]
    return tuple(name for name in dict.fromkeys(names) if environ.get(name))


def likely_cost(model: ModelConfig) -> str:
    if price := catalog.price(model):
        session = price.of(SESSION_INPUT_TOKENS, SESSION_OUTPUT_TOKENS)
        return f"about ${session:.3f} for a session of 100 tool calls, at most ${model.daily_budget_usd:.2f} a day"
    if model.provider == "agent":
        caps = f"{model.daily_calls} calls, {model.daily_tokens:,} tokens or, on a key, ${model.daily_budget_usd:.2f}"
        likely = f"about {SESSION_CALLS} calls and {SESSION_INPUT_TOKENS + SESSION_OUTPUT_TOKENS:,} tokens"
        return f"{likely} for a session of 100 tool calls, and stops for the day at {caps}"
    return f"no known price, at most {model.daily_calls} calls a day"


def _offer(label: str, provider: str, name: str = "", key: str = "") -> Offer:
    model = ModelConfig(provider, name, api_key_env=key)
    return Offer(provider=provider, label=label, cost=likely_cost(model), settings=stated(model))
