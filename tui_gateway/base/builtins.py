"""The providers that need no entry in config.toml."""

import sys
from typing import Any

from .provider import Provider, Quirks
from .urls import host, server

LOCAL_MODELS = {
    "HuggingFaceTB/SmolLM3-3B": "6.2 GB",
    "ibm-granite/granite-4.0-350m": "705 MB",
}
"""Models for the `local` built-in, with their download sizes. The first is the default."""
_LOCAL_WINDOWS = {
    **dict.fromkeys(LOCAL_MODELS, 32_768),
    **{f"HuggingFaceTB/SmolLM2-{size}-Instruct": 8192 for size in ("1.7B", "360M", "135M")},
}

_MODERN = "max_completion_tokens"
_OPENAI = {"limit_field": _MODERN, "least_limit": 16, "structured_output": True, "cache_key": True}
_ZAI_KEYS = "ZAI_API_KEY GLM_API_KEY Z_AI_API_KEY"


def _vendor(identity: str, name: str, url: str, keys: str, quirks: Quirks, **more: Any) -> Provider:
    variables = tuple(f"${{{key}}}" for key in keys.split())
    return Provider(identity, url, name, keys=variables, quirks=quirks, **more)


def _local(identity: str, name: str, port: int, **more: Any) -> Provider:
    return Provider(identity, f"http://127.0.0.1:{port}/v1", name, local=True, priced=False, **more)


def _hosted(catalogue: str, **more: Any) -> Quirks:
    return Quirks(catalogue=catalogue, user_after_tool=True, **more)


_TABLE = (
    _vendor(
        "openai", "OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY",
        _hosted("openai", **_OPENAI),
        api_mode="responses",
    ),
    _vendor(
        "anthropic", "Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY",
        _hosted("anthropic", structured_output=True, image_side=2000),
        api_mode="anthropic_messages",
    ),
    _vendor(
        "openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY",
        Quirks(catalogue="openrouter", effort_field="reasoning", caches_on_request="anthropic/"),
    ),
    _vendor(
        "deepseek", "DeepSeek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY",
        _hosted("deepseek", reasoning_echo="required"),
    ),
    _vendor(
        "gemini", "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY GOOGLE_API_KEY",
        _hosted("google", foreign_signature="skip_thought_signature_validator"),
    ),
    _vendor(
        "groq", "Groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY",
        _hosted("groq", limit_field=_MODERN, reasoning_echo="never"),
    ),
    _vendor(
        "mistral", "Mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY",
        Quirks(
            catalogue="mistral", stream_options=False, reasoning_echo="never", short_call_ids=True,
            cache_key=True,
        ),
    ),
    _vendor(
        "xai", "xAI", "https://api.x.ai/v1", "XAI_API_KEY",
        _hosted("x-ai", cache_header="x-grok-conv-id"),
    ),
    _vendor(
        "dashscope", "DashScope", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY", _hosted("", effort_field="enable_thinking", quota_is_throttle=True),
    ),
    _vendor(
        "moonshot", "Moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY KIMI_API_KEY",
        _hosted("moonshotai", limit_field=_MODERN, reasoning_echo="required"),
    ),
    _vendor(
        "kimi-coding", "Kimi Code", "https://api.kimi.com/coding/v1",
        "KIMI_CODING_API_KEY KIMI_API_KEY", _hosted("", reasoning_echo="required"),
    ),
    _vendor("zai", "Z.ai", "https://api.z.ai/api/paas/v4", _ZAI_KEYS, _hosted("zai")),
    _vendor(
        "zai-coding", "Z.ai Coding Plan", "https://api.z.ai/api/coding/paas/v4", _ZAI_KEYS,
        _hosted("zai"), priced=False,
    ),
    _vendor(
        "minimax", "MiniMax", "https://api.minimax.io/anthropic", "MINIMAX_API_KEY",
        _hosted("minimax"), api_mode="anthropic_messages",
    ),
    _vendor(
        "xiaomi", "Xiaomi MiMo", "https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY",
        _hosted("", limit_field=_MODERN, reasoning_echo="required"),
    ),
    _vendor(
        "fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY",
        Quirks(catalogue="fireworks"),
    ),
    _vendor(
        "novita", "Novita", "https://api.novita.ai/openai/v1", "NOVITA_API_KEY",
        Quirks(catalogue="novita"),
    ),
    _vendor(
        "deepinfra", "DeepInfra", "https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY",
        Quirks(),
    ),
    _vendor("nvidia", "NVIDIA", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY", Quirks()),
    _vendor("ollama-cloud", "Ollama Cloud", "https://ollama.com/v1", "OLLAMA_API_KEY", Quirks()),
    _vendor("nous", "Nous", "https://inference-api.nousresearch.com/v1", "NOUS_API_KEY", Quirks()),
    _vendor(
        "azure", "Azure OpenAI", "${AZURE_OPENAI_ENDPOINT}/openai/v1", "AZURE_OPENAI_API_KEY",
        _hosted("azure", **_OPENAI),
        api_mode="responses",
    ),
    _vendor(
        "copilot", "GitHub Copilot", "", "COPILOT_GITHUB_TOKEN GH_TOKEN GITHUB_TOKEN",
        _hosted("github-copilot"), api_mode="copilot", model="auto",
    ),
    _local("ollama", "Ollama", 11434, quirks=Quirks(cuts_silently=True)),
    _local("lmstudio", "LM Studio", 1234, quirks=Quirks(lists_loaded=True)),
    _local("llamacpp", "llama.cpp", 8080),
    _local(
        "local", "Hugging Face, on this machine", 0,
        model=next(iter(LOCAL_MODELS)), models=_LOCAL_WINDOWS, max_tokens=2048,
        # The server does not say when a template drops tools or earlier calls, as SmolLM's do.
        tool_calls="prompted",
        quirks=Quirks(keeps_prompts=False),
        command=(
            sys.executable, "-P", "-m", "tui_gateway.providers.local_model", "{model}", "{port}"
        ),
    ),
)  # fmt: skip

BUILTINS = {provider.identity: provider for provider in _TABLE}
ALIASES = {
    "llama.cpp": "llamacpp",
    "llama-cpp": "llamacpp",
    "lm-studio": "lmstudio",
    "google": "gemini",
    "x-ai": "xai",
    "z.ai": "zai",
    "z-ai": "zai",
    "glm": "zai",
    "alibaba": "dashscope",
    "azure-openai": "azure",
    "github-copilot": "copilot",
}
_OTHER_HOSTS = {
    "dashscope.aliyuncs.com": "dashscope",
    "api.moonshot.cn": "moonshot",
    "open.bigmodel.cn": "zai",
    "api.minimaxi.com": "minimax",
}
_HOST_ENDINGS = {".openai.azure.com": "azure", "aiplatform.googleapis.com": "gemini"}


def builtin_id(name: str) -> str:
    """The built-in that `name` spells, or ""."""
    name = name.strip().lower().removeprefix("builtin:").replace(" ", "-")
    return name if name in BUILTINS else ALIASES.get(name, "")


def quirks_at(url: str) -> Quirks:
    """An entry that points at a known vendor, or at a local server's port, gets its quirks."""
    name, port = server(url)
    for local in (BUILTINS["ollama"], BUILTINS["lmstudio"]):
        if port == server(local.base_url)[1]:
            return local.quirks
    known = {host(p.base_url): p.identity for p in _TABLE if host(p.base_url) and not p.local}
    clouds = (cloud for ending, cloud in _HOST_ENDINGS.items() if name.endswith(ending))
    identity = (known | _OTHER_HOSTS).get(name) or next(clouds, "")
    return BUILTINS[identity].quirks if identity else Quirks()
