//! What counts as a credential. Where matches overlap, the earlier rule names the mask.

pub struct Rule {
    pub name: &'static str,
    /// The secret is the group that took part in the match, or else the whole match. See [`FRAGMENTS`].
    pub pattern: &'static str,
    /// Tells a secret from code or a placeholder of the same shape.
    pub accepts: fn(&str) -> bool,
    /// Text that the rule must match. `{n}` stands for n characters, so no secret scanner finds a key here.
    #[cfg_attr(not(test), expect(dead_code, reason = "it is here so that no rule can be added without a test"))]
    pub sample: &'static str,
}

/// Parts that patterns share.
pub const FRAGMENTS: &[(&str, &str)] = &[
    // A word also starts after an escaped line break, a terminal's colour code or a percent-encoded byte.
    ("<start>", r"(?:(?-u:\b)|\\[nrt]|\[[0-9;]*m|%[0-9A-F]{2})"),
    ("<password>", r"(?i-u:passw(?:or)?d|passphrase|[_.-]pass|[_.-]pwd)"),
    (
        "<secret>",
        r"(?i-u:secret|token|credentials?|_auth|(?:api|access|secret|private|signing|encryption|master|account|license|auth|client)[_.-]?key(?:_base|-data)?)",
    ),
    ("<is>", r#"\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*"#),
    ("<quoted>", r#"(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)\\")"#),
    ("<bare>", r#"([^\s"'`\\&;,]+)"#),
];

const fn rule(name: &'static str, pattern: &'static str, accepts: fn(&str) -> bool, sample: &'static str) -> Rule {
    Rule { name, pattern, accepts, sample }
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("private-key", r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.){40,}?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        has_key_material, "-----BEGIN RSA PRIVATE{0} KEY-----\n{64}\n{30}==\n-----END RSA PRIVATE{0} KEY-----"),
    // Output is often cut short, and its lines may be numbered.
    rule("private-key", r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:[\s0-9→|:+>-]|\\[nr])+[A-Za-z0-9+/=]{16,})+",
        has_key_material, "1\t-----BEGIN OPENSSH PRIVATE{0} KEY-----\n2\t{70}\n3\t{70}\n(cut short)"),
    rule("anthropic-key", r"<start>(sk-ant-[A-Za-z0-9_-]{16,})", is_filled_in, "sk-ant-api03-{93}"),
    rule("openai-key", r"<start>(sk-(?:(?:proj|svcacct|admin|or-v1)-[A-Za-z0-9_-]{16,}|[A-Za-z0-9]{20}[A-Za-z0-9_-]*))", is_filled_in, "sk-proj-{100}"),
    rule("github-token", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{22,}", is_filled_in, "ghp_{36}"),
    rule("gitlab-token", r"gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{20,}(?:\.[a-z0-9]+)*", is_filled_in, "glpat-{20}"),
    rule("aws-access-key", r"<start>((?:AKIA|ASIA)[A-Z0-9]{16})(?-u:\b)", is_filled_in, "AKIA{16}"),
    rule("google-key", r"<start>(AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_.-]{20,}[A-Za-z0-9_-]|GOCSPX-[A-Za-z0-9_-]{20,})", is_filled_in, "AIza{35}"),
    rule("slack-token", r"(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}", is_filled_in, "xoxb-12-{24}"),
    rule("webhook-url", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([A-Za-z0-9/_-]{20,})", is_filled_in,
        "https://hooks.slack.com/services/{9}/{9}/{24}"),
    rule("stripe-key", r"<start>((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})", is_filled_in, "sk_live_{24}"),
    rule("npm-token", r"<start>(npm_[A-Za-z0-9]{36,})", is_filled_in, "npm_{36}"),
    rule("pypi-token", r"pypi-AgE[A-Za-z0-9_-]{40,}", is_filled_in, "pypi-AgE{60}"),
    rule("huggingface-token", r"<start>(hf_[A-Za-z0-9]{34,})", is_filled_in, "hf_{34}"),
    rule("groq-key", r"<start>(gsk_[A-Za-z0-9]{40,})", is_filled_in, "gsk_{52}"),
    rule("xai-key", r"<start>(xai-[A-Za-z0-9]{40,})", is_filled_in, "xai-{80}"),
    rule("sendgrid-key", r"<start>(SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{30,})", is_filled_in, "SG.{22}.{43}"),
    rule("age-key", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}", is_filled_in, "AGE-SECRET-KEY-1{58}"),
    rule("jwt", r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}", is_filled_in, "eyJ{17}.eyJ{40}.{43}"),
    rule("url-password", r#"://[^\s/:@"'<>\[\]]*:([^\s/"'<>]+)@[A-Za-z0-9\[]"#, is_value, "postgres://app:{10}@db:5432/shop"),
    rule("authorization-header", r#"(?i-u:authorization)<is>\\?["']?(?i-u:bearer|basic|token|bot) +([A-Za-z0-9._~+/-]{8,}=*)"#, is_literal,
        "curl -H 'Authorization: Basic {20}'"),
    rule("bearer-token", r"(?i-u:bearer) +([A-Za-z0-9._~+/-]{16,}=*)", is_key, "Bearer {32}"),
    rule("cookie-header", r#"(?i-u:cookie)<is>\\?["']?([A-Za-z0-9_.-]+=[^\r\n"'\\]+)"#, has_random_word, "Cookie: theme=dark; sid={32}"),
    rule("env-secret", r#"(?:SECRET|TOKEN|PASSW(?:OR)?D|PASSPHRASE|_PASS|_PWD|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)=(?:<quoted>|([^\s"'`\\]+))"#, is_literal,
        "export DB_PASSWORD={8}"),
    rule("env-secret", r"(?:_KEY|_SALT|(?:SECRET|TOKEN|_KEY)_[A-Z0-9_]+)=(?:<quoted>|<bare>)", is_random, "MAILER_KEY={32}"),
    rule("password", r"<password><is><quoted>", is_password, r#"{"password": "{9}"}"#),
    rule("password", r"(?:<password><is>|--password )<bare>", is_bare_password, "password: {9}"),
    rule("named-secret", r"<secret><is><quoted>", is_key, "apiKey = '{16}'"),
    rule("named-secret", r"(?:<secret><is>|--<secret> |[?&](?:sig|X-Amz-Signature)=)<bare>", is_random, "aws_secret_access_key = {40}"),
];

/// Whether it is more than the row of `x` or `*` that documentation has.
fn is_filled_in(value: &str) -> bool {
    !value.bytes().rev().take(8).all(|byte| b"xX*".contains(&byte))
}

/// Code that handles keys names their first and last lines too.
fn has_key_material(block: &str) -> bool {
    block.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).any(|run| run.len() >= 32)
}

/// Whether it is a value at all, and no variable, call, path, placeholder or earlier mask.
fn is_value(value: &str) -> bool {
    const REFERENCES: [&str; 13] =
        ["${", "$(", "<", "{", "[", "%s", "%(", "./", "~/", "your_", "your-", "process.env", "os.env"];
    let lower = value.to_ascii_lowercase();
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    let is_call = value.split_once('(').is_some_and(|(name, rest)| name.split('.').all(is_name) && rest.contains(')'));
    let is_reference =
        value.strip_prefix('$').is_some_and(is_name) || REFERENCES.iter().any(|it| lower.starts_with(it));
    is_filled_in(value) && !(is_call || is_reference || value.ends_with("..."))
}

/// A value that is more than a switch.
fn is_literal(value: &str) -> bool {
    let is_keyword = ["true", "false", "null", "none", "undefined"].iter().any(|it| value.eq_ignore_ascii_case(it));
    value.len() >= 4 && !is_keyword && is_value(value)
}

/// A form's label or a schema's type is no password.
fn is_password(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_label = lower.contains("password") && !value.contains(|c: char| c.is_ascii_digit());
    is_literal(value) && !is_label && !["string", "required", "text"].contains(&lower.as_str())
}

/// Without quotes, a value is more often a name in a program than a password.
fn is_bare_password(value: &str) -> bool {
    let is_expression = value.contains(['(', '[', '<', '.', ':']);
    value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit()) && !is_expression && is_literal(value)
}

fn is_key(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    is_random(value) || value.len() >= 10 && has_digit && !value.contains([' ', '/']) && is_literal(value)
}

/// Whether it has more digits, or changes of case, than a name that a person chose.
fn is_random(value: &str) -> bool {
    let pairs = || value.bytes().zip(value.bytes().skip(1));
    let digit_runs = pairs().filter(|(a, b)| a.is_ascii_digit() && b.is_ascii_alphabetic()).count();
    let humps = pairs().filter(|(a, b)| a.is_ascii_lowercase() && b.is_ascii_uppercase()).count();
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_word = !value.contains([' ', '(', '[', '<']);
    value.len() >= 16 && is_word && (digit_runs >= 2 || digits >= 6 || humps * 6 > value.len()) && is_literal(value)
}

fn has_random_word(value: &str) -> bool {
    value.split([';', '=', ' ']).any(is_random)
}
