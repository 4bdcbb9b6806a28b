//! Finds credentials by their shape, or by their place in a URL, a header or a command.
//!
//! The library knows more services, but only keys of the exact length. These rules also find one that is cut short.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::Regex;

use super::secret::{Secret, cue_finder};
use super::values::{is_filled_in, is_key, is_literal, is_random, is_value, looks_like_password, may_be_password};

pub struct Rule {
    pub name: &'static str,
    /// Words, with `|` between them, of which every match has one. A rule is compiled when one is first seen.
    cues: &'static str,
    /// The secret is the group that took part in the match, or else the whole match. See [`FRAGMENTS`].
    pattern: &'static str,
    /// Tells a secret from code or a placeholder of the same shape.
    accepts: fn(&str) -> bool,
    /// Text that the rule must match. `{n}` stands for n characters, so no secret scanner finds a key here.
    #[cfg_attr(not(test), expect(dead_code, reason = "it is here so that no rule can be added without a test"))]
    pub sample: &'static str,
}

/// Parts that patterns share.
const FRAGMENTS: &[(&str, &str)] = &[
    // A word also starts after an escaped line break, a terminal's colour code or a percent-encoded byte.
    ("<start>", r"(?:(?-u:\b)|\\[nrt]|\[[0-9;]*m|%[0-9A-F]{2})"),
    ("<is>", r#"\\?["']?\]?[ \t]*(?::=|=>|[:=,])[ \t]*"#),
    // The rest of a command up to a flag, over continued lines too.
    ("<flags>", r"(?:[^\n|;&]|\\\r?\n)*?[ \t]"),
    ("<argument>", r#"(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`\\]+))"#),
];

const fn rule(
    name: &'static str,
    cues: &'static str,
    pattern: &'static str,
    accepts: fn(&str) -> bool,
    sample: &'static str,
) -> Rule {
    Rule { name, cues, pattern, accepts, sample }
}

#[rustfmt::skip]
pub const BY_SHAPE: &[Rule] = &[
    rule("private-key", "PRIVATE KEY", r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?s:.){40,}?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
        has_key_material, "-----BEGIN RSA PRIVATE{0} KEY-----\n{64}\n{30}==\n-----END RSA PRIVATE{0} KEY-----"),
    // Output is often cut short, and its lines may be numbered.
    rule("private-key", "PRIVATE KEY", r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:[\s0-9→|:+>-]|\\[nr])+[A-Za-z0-9+/=]{16,})+",
        has_key_material, "1\t-----BEGIN OPENSSH PRIVATE{0} KEY-----\n2\t{70}\n3\t{70}\n(cut short)"),
    rule("anthropic-key", "sk-ant-", r"<start>(sk-ant-[A-Za-z0-9_-]{16,})", is_filled_in, "sk-ant-api03-{93}"),
    rule("openai-key", "sk-", r"<start>(sk-(?:(?:proj|svcacct|admin|None|or-v1)-[A-Za-z0-9_-]{16,}|[A-Za-z0-9]{20}[A-Za-z0-9_-]*))", is_filled_in, "sk-proj-{100}"),
    rule("github-token", "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_", r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{22,}", is_filled_in, "ghp_{36}"),
    rule("gitlab-token", "glpat-|glrt-|gldt-|glptt-", r"gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{20,}(?:\.[a-z0-9]+)*", is_filled_in, "glpat-{20}"),
    rule("aws-access-key", "AKIA|ASIA", r"<start>((?:AKIA|ASIA)[A-Z0-9]{16})(?-u:\b)", is_filled_in, "AKIA{16}"),
    rule("google-key", "AIza|ya29.|GOCSPX-", r"<start>(AIza[A-Za-z0-9_-]{30,}|ya29\.[A-Za-z0-9_.-]{20,}[A-Za-z0-9_-]|GOCSPX-[A-Za-z0-9_-]{20,})", is_filled_in, "AIza{35}"),
    rule("slack-token", "xox|xapp-", r"(?:xox[abeprs]|xapp)-[0-9]+-[A-Za-z0-9-]{10,}", is_filled_in, "xoxb-12-{24}"),
    rule("webhook-url", "hooks.slack.com|/api/webhooks/", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([A-Za-z0-9/_-]{20,})", is_filled_in,
        "https://hooks.slack.com/services/{9}/{9}/{24}"),
    rule("stripe-key", "k_live_|k_test_|whsec_", r"<start>((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})", is_filled_in, "sk_live_{24}"),
    rule("npm-token", "npm_", r"<start>(npm_[A-Za-z0-9]{36,})", is_filled_in, "npm_{36}"),
    rule("pypi-token", "pypi-AgE", r"pypi-AgE[A-Za-z0-9_-]{40,}", is_filled_in, "pypi-AgE{60}"),
    rule("huggingface-token", "hf_", r"<start>(hf_[A-Za-z0-9]{34,})", is_filled_in, "hf_{34}"),
    rule("groq-key", "gsk_", r"<start>(gsk_[A-Za-z0-9]{40,})", is_filled_in, "gsk_{52}"),
    rule("xai-key", "xai-", r"<start>(xai-[A-Za-z0-9]{40,})", is_filled_in, "xai-{80}"),
    rule("sendgrid-key", "SG.", r"<start>(SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{30,})", is_filled_in, "SG.{22}.{43}"),
    rule("age-key", "AGE-SECRET-KEY-", r"AGE-SECRET-KEY-(?:PQ-)?1[A-Z0-9]{50,}", is_filled_in, "AGE-SECRET-KEY-1{58}"),
    rule("jwt", ".eyJ", r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}", is_filled_in, "eyJ{17}.eyJ{40}.{43}"),
    rule("supabase-token", "sbp_|sb_secret_", r"<start>((?:sbp|sb_secret)_[A-Za-z0-9_-]{20,})", is_random, "sbp_{30}"),
    rule("vault-token", "hvs.|hvb.|hvr.", r"<start>(hv[sbr]\.[A-Za-z0-9_-]{20,})", is_random, "hvs.{20}"),
    rule("notion-token", "ntn_|secret_", r"<start>(ntn_[A-Za-z0-9]{20,}|secret_[A-Za-z0-9]{40,})", is_random, "ntn_{30}"),
    rule("linear-token", "lin_api_|lin_oauth_", r"<start>(lin_(?:api|oauth)_[A-Za-z0-9]{20,})", is_random, "lin_api_{30}"),
    rule("docker-token", "dckr_", r"dckr_[po]at_[A-Za-z0-9_-]{20,}", is_random, "dckr_pat_{20}"),
    rule("databricks-token", "dapi", r"<start>(dapi[A-Za-z0-9]{28,}(?:-[0-9])?)", is_random, "dapi{30}"),
];

#[rustfmt::skip]
pub const BY_PLACE: &[Rule] = &[
    // Many services that no rule knows say in a key's own prefix what it is.
    rule("prefixed-key", "sk_|sk-|key_|secret_|secret-|_live_|_pat_", r"<start>((?:[a-z]{1,12}_(?:sk|live|pat|secret|api_key)_|(?:sk|secret)[_-]|key_)[A-Za-z0-9_-]{20,}=*)", is_random,
        "acme_sk_{24}"),
    rule("url-password", "://", r#"://[^\s/:@"'<>\[\]]*:([^\s/"'<>]+)@[A-Za-z0-9\[]"#, is_value, "postgres://app:{10}@db:5432/shop"),
    rule("url-password", "://", r#"://[^\s/:@"'<>\[\]]*:([^\s@"'<>]*/[^\s@"'<>]*)@[A-Za-z0-9\[]"#, is_no_port_and_path, "postgres://app:{4}/{4}@db/shop"),
    rule("url-password", "://", r"://([A-Za-z0-9_-]{16,})(?::|:x-oauth-basic)?@[A-Za-z0-9]", is_random, "https://{40}@git.example.com/shop"),
    rule("url-password", "@tcp(|@unix(", r#"[A-Za-z0-9_]:([^\s"':]+)@(?:tcp|unix)\("#, is_value, "app:{10}@tcp(db:3306)/shop"),
    rule("named-secret", "sig=|signature=", r#"[?&;](?:sig|X-Amz-Signature|X-Goog-Signature)=([^\s"'`\\&;,]+)"#, is_random, "/file?sv=1&sig={40}"),
    rule("authorization-header", "authorization", r#"(?i-u:authorization)<is>\\?["'`]?(?i-u:bearer|basic|token|bot|apikey|key) +([A-Za-z0-9._~+/-]{8,}=*)"#, is_literal,
        "curl -H 'Authorization: Basic {20}'"),
    rule("authorization-header", "authorization", r#"(?i-u:authorization)<is>\\?["'`]?(?:[A-Za-z-]+ +)?([A-Za-z0-9._~+/-]{16,}=*)"#, is_random, "Authorization: {32}"),
    rule("bearer-token", "bearer ", r"(?i-u:bearer) +([A-Za-z0-9._~+/-]{16,}=*)", is_key, "Bearer {32}"),
    rule("cookie-header", "cookie", r#"(?:(?i-u:cookie)<is>|--cookie )\\?["']?([A-Za-z0-9_.-]+=[^\r\n"'\\]+)"#, has_random_word, "Cookie: theme=dark; sid={32}"),
    rule("password", "curl ", r#"curl(?:<flags>)(?:-[a-zA-Z]*u ?|--(?:proxy-)?user[ =])\\?["']?[^\s:"']*:([^\s"'`\\]+)"#, is_literal, "curl -s \\\n -u admin:{8} example.com"),
    rule("named-secret", "curl ", r#"curl(?:<flags>)(?:-u ?|--user[ =])["']?([A-Za-z0-9_-]{16,}):"#, is_random, "curl -u {32}: example.com"),
    rule("password", "mysql|mariadb", r"<start>(?:mysql|mysqldump|mysqladmin|mariadb)(?: <flags>| )-p<argument>", is_literal, "mysql -u root -p{8} shop"),
    rule("password", "sshpass| login |mongo", r"<start>(?:sshpass|(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore)?)(?: <flags>| )-p ?<argument>", is_literal,
        "docker login -u me -p {8}"),
    rule("password", "redis-cli", r"redis-cli<flags>-a <argument>", is_literal, "redis-cli -h cache -a {8}"),
    rule("password", "--password-stdin|--with-token|sudo -S", r"echo (?:-n )?<argument> *\|[^\n|]*(?:--password-stdin|--with-token|sudo -S)", is_literal,
        "echo {8} | docker login --password-stdin"),
    rule("password", "password '|identified ", r"(?:PASSWORD|(?i-u:(?:with|encrypted|login) password|identified (?:with [a-z0-9_]+ )?by)) '([^'\n]+)'", is_literal,
        "CREATE USER app IDENTIFIED BY '{8}';"),
    rule("password", "machine ", r"machine \S+\s+login \S+\s+password (\S+)", is_literal, "machine example.com\n login me\n password {8}"),
    // A connection string of ODBC or .NET.
    rule("password", "password=|pwd=", r#"=[^;\s]*; ?(?i-u:password|pwd)=([^;\s"'`\\]+)"#, may_be_password, "Server=db;User Id=app;Password={8};"),
    // A line of `.pgpass`.
    rule("password", ":5432:", r":5432:[^\s:]+:[^\s:]+:([^\s\\]+)", is_literal, "db:5432:shop:app:{8}"),
    // A user's name and a password, as a call's arguments.
    rule("password", "auth|login(|credential", r#"(?i-u:auth ?= ?|auth|login|credentials?)\(\\?["'][^"'\n]*["'], *\\?["']([^"'\\\n]+)"#, looks_like_password,
        "get(url, auth=('me', '{8}'))"),
];

/// Rules with what it takes to run them.
pub struct Rules {
    rules: &'static [Rule],
    cues: AhoCorasick,
    /// The index of each cue's rule.
    cued: Vec<usize>,
    patterns: Vec<OnceLock<Regex>>,
}

pub static SHAPES: LazyLock<Rules> = LazyLock::new(|| Rules::new(BY_SHAPE));
pub static PLACES: LazyLock<Rules> = LazyLock::new(|| Rules::new(BY_PLACE));

impl Rules {
    fn new(rules: &'static [Rule]) -> Self {
        let cues = rules.iter().enumerate().flat_map(|(index, rule)| rule.cues.split('|').map(move |cue| (cue, index)));
        let (cues, cued): (Vec<_>, Vec<_>) = cues.unzip();
        Self { rules, cues: cue_finder(cues), cued, patterns: rules.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn find(&self, text: &str, secrets: &mut Vec<Secret>) {
        let mut cued = BTreeSet::new();
        cued.extend(self.cues.find_overlapping_iter(text).map(|cue| self.cued[cue.pattern()]));
        for index in cued {
            let rule = &self.rules[index];
            let pattern = self.patterns[index].get_or_init(|| rule.compile());
            let matches = pattern.captures_iter(text).filter_map(|groups| groups.iter().flatten().last());
            let accepted = matches.filter(|found| (rule.accepts)(found.as_str()));
            secrets.extend(accepted.map(|found| Secret::new(found.range(), rule.name)));
        }
    }
}

impl Rule {
    pub fn compile(&self) -> Regex {
        let pattern = FRAGMENTS.iter().fold(self.pattern.to_owned(), |all, (name, part)| all.replace(name, part));
        Regex::new(&pattern).expect("a test compiles every rule")
    }
}

/// Code that handles keys names their first and last lines too.
fn has_key_material(block: &str) -> bool {
    block.split(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c)).any(|run| run.len() >= 32)
}

/// `https://example.com:8080/a@b` and `file://C:/shop/@types` have no password.
fn is_no_port_and_path(value: &str) -> bool {
    let port = value.split('/').next().unwrap_or_default();
    let is_port =
        port.len() <= 5 && port.bytes().all(|byte| byte.is_ascii_digit()) || port.eq_ignore_ascii_case("port");
    let is_random_throughout = is_random(value) && value.contains(char::is_uppercase) && !value.contains(['.', '?']);
    is_value(value) && (is_random_throughout || !is_port && !value.ends_with('/'))
}

fn has_random_word(value: &str) -> bool {
    value.split([';', '=', ' ']).any(is_random)
}
