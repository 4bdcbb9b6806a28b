"""Secrets as two other scanners see them, so that our rules are not judged by our own cases."""

import math
import re
import warnings
from collections import Counter

import re2
import tomllib
import yaml


def kingfisher_examples(folder):
    """Yields (rule id, text, the secret in it) for each example of each rule that reports a secret."""
    warnings.simplefilter("ignore", FutureWarning)
    for rule in yaml.safe_load((folder / "kingfisher-rules.yml").read_text())["rules"]:
        # Hidden rules find the user names and hosts that others need.
        if rule.get("visible") is False:
            continue
        try:
            pattern = re.compile(rule["pattern"].strip())
        except re.error:
            continue
        for text in map(str, rule.get("examples") or []):
            if found := pattern.search(text):
                yield rule["id"], text, max((group for group in found.groups() if group), key=len, default=found[0])


class Gitleaks:
    """Its default rules, with their keywords, entropy limits and allowlists, but without those for paths."""

    def __init__(self, folder):
        config = tomllib.loads((folder / "gitleaks.toml").read_text())
        self.allowlist = config["allowlist"]
        self.rules = [(rule, re2.compile(rule["regex"].encode())) for rule in config["rules"] if "path" not in rule]

    def secrets_in(self, text):
        lower, encoded = text.lower(), text.encode()
        for rule, pattern in self.rules:
            if not any(keyword in lower for keyword in rule.get("keywords", [""])):
                continue
            for found in pattern.finditer(encoded):
                whole = found[0].decode(errors="ignore")
                groups = [found[rule["secretGroup"]]] if "secretGroup" in rule else found.groups()
                secret = next((group.decode(errors="ignore") for group in groups if group), whole)
                allowlists = [self.allowlist, *rule.get("allowlists", [])]
                if entropy(secret) > rule.get("entropy", 0) and not any(allows(it, whole, secret) for it in allowlists):
                    yield secret


def allows(allowlist, whole, secret):
    target = whole if "regexTarget" in allowlist else secret
    has_stopword = any(word in secret.lower() for word in allowlist.get("stopwords", []))
    return has_stopword or any(re2.search(pattern, target) for pattern in allowlist.get("regexes", []))


def entropy(text):
    return -sum(count / len(text) * math.log2(count / len(text)) for count in Counter(text).values())
