//! `{n}` stands for n made-up characters, so that no secret scanner finds a key here.

use regex::{Captures, Regex};

use super::*;
use crate::model::redact::rules::{BY_PLACE, BY_SHAPE};

fn fill(sample: &str) -> String {
    let characters =
        |count: &Captures<'_>| -> String { "Q7Z3".chars().cycle().take(count[1].parse().unwrap()).collect() };
    Regex::new(r"\{(\d+)\}").unwrap().replace_all(sample, characters).into()
}

fn masked(key: Option<&str>, text: &str) -> Option<String> {
    mask(text, &find(&UserPatterns::default(), key, text))
}

fn secrets_in(text: &str) -> Vec<&str> {
    find(&UserPatterns::default(), None, text).into_iter().map(|secret| &text[secret.span]).collect()
}

/// Each case has `SECRET_HERE` where exactly `secret` has to be found.
#[track_caller]
fn assert_found(cases: &[&str], secret: &str) {
    let texts = cases.iter().map(|case| case.replace("SECRET_HERE", secret));
    let wrong: Vec<_> =
        texts.filter(|text| secrets_in(text) != [secret]).map(|text| (masked(None, &text), text)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_rule_masks_all_of_its_sample_once() {
    for rule in BY_SHAPE.iter().chain(BY_PLACE) {
        let sample = fill(rule.sample);
        assert!(rule.compile().is_match(&sample), "{sample}");
        let secrets = find(&UserPatterns::default(), None, &sample);
        let once = mask(&sample, &secrets).unwrap_or(sample);
        let rules: Vec<_> = secrets.iter().map(|secret| &*secret.rule).collect();
        assert_eq!((rules, once.contains("Q7")), (vec![rule.name], false), "{once}");
        assert_eq!(masked(None, &once), None);
    }
}

#[test]
fn only_the_secret_is_masked() {
    let cases = [
        ("A=1\nAPI_TOKEN=\"two words\"\nB=2", "A=1\nAPI_TOKEN=\"[REDACTED:env-secret]\"\nB=2"),
        ("  3→SMTP_PASS=a&b;c\r\n", "  3→SMTP_PASS=[REDACTED:env-secret]\r\n"),
        ("GH_TOKEN=ghp_{36} make", "GH_TOKEN=[REDACTED:github-token] make"),
        ("redis://:p@ss{4}@cache/0", "redis://:[REDACTED:url-password]@cache/0"),
        (r"one\nsk-{48}\ntwo", r"one\n[REDACTED:openai-key]\ntwo"),
        ("\x1b[32mAKIA{16}\x1b[0m", "\x1b[32m[REDACTED:aws-access-key]\x1b[0m"),
        ("密钥是sk-{48}。", "密钥是[REDACTED:openai-key]。"),
        (r#"{\"password\":\"hunter2\"}"#, r#"{\"password\":\"[REDACTED:password]\"}"#),
        ("/feed?access_token={24}&page=2", "/feed?access_token=[REDACTED:named-secret]&page=2"),
    ];
    for (text, expected) in cases {
        assert_eq!(masked(None, &fill(text)).as_deref(), Some(expected));
    }
}

#[test]
fn the_library_knows_services_that_have_no_rule_here() {
    let hex = "7a3f".repeat(16);
    let text = format!("one dop_v1_{hex}, two shpat_{}.", &hex[..32]);
    let expected = "one [REDACTED:digitalocean-token], two [REDACTED:shopify-token].";
    assert_eq!(masked(None, &text).as_deref(), Some(expected));
}

#[test]
fn a_name_gives_a_key_away_in_any_language() {
    let cases = [
        r#"os.environ["SERVICE_API_KEY"] = "SECRET_HERE""#,
        r#"os.getenv("API_KEY", "SECRET_HERE")"#,
        r#"api_key: Optional[str] = "SECRET_HERE""#,
        r#"token = """SECRET_HERE""""#,
        r#"const API_KEY: &'static str = r"SECRET_HERE";"#,
        r#"let token = Some(String::from("SECRET_HERE"));"#,
        r#"var apiKey string = "SECRET_HERE""#,
        r#"static const char auth_token[] = "SECRET_HERE";"#,
        r#"#define API_KEY "SECRET_HERE""#,
        "const apiKey = `SECRET_HERE`",
        "const key = process.env.API_KEY || 'SECRET_HERE';",
        "const clientSecret =\n  'SECRET_HERE';",
        r#"client.setApiKey("SECRET_HERE");"#,
        r#"STRIPE_KEY = "SECRET_HERE""#,
        "mapsKey: SECRET_HERE",
        "weatherapikey=SECRET_HERE",
        "API_KEY_PROD=SECRET_HERE",
        "TOKEN ?= SECRET_HERE",
        "${API_TOKEN:-SECRET_HERE}",
        "define('AUTH_SALT', 'SECRET_HERE');",
        "ENV API_TOKEN SECRET_HERE",
        "setx API_KEY SECRET_HERE",
        "aws configure set aws_secret_access_key SECRET_HERE",
        "gh secret set DEPLOY_TOKEN --body SECRET_HERE",
        "deploy --api-key SECRET_HERE --region eu",
        "curl -H 'X-Api-Key: SECRET_HERE' example.com",
        "curl 'example.com/map?key=SECRET_HERE&zoom=3'",
        "- name: API_TOKEN\n  value: \"SECRET_HERE\"",
        "    11→  - name: API_TOKEN\n    12→    value: SECRET_HERE\n",
        "+  - name: API_TOKEN\n+    value: SECRET_HERE\n",
        "client_secret: >-\n  SECRET_HERE\n",
        r#"{"name": "API_TOKEN", "value": "SECRET_HERE"}"#,
        r#"{\n  \"name\": \"API_TOKEN\",\n  \"value\": \"SECRET_HERE\"\n}"#,
        r#"{"auths":{"ghcr.io":{"auth":"SECRET_HERE"}}}"#,
        r#"<add key="ApiKey" value="SECRET_HERE" />"#,
        r#"<string name="maps_api_key">SECRET_HERE</string>"#,
        "<key>API_KEY</key>\n<string>SECRET_HERE</string>",
        "variable \"api_token\" {\n  type = string\n  default = \"SECRET_HERE\"\n}",
        "| API key | SECRET_HERE |",
        "**Token:** `SECRET_HERE`",
        "here is my API key: SECRET_HERE",
        "My key is SECRET_HERE, please keep it safe.",
        "The token for the staging cluster is SECRET_HERE.",
        "Use this token:\nSECRET_HERE",
    ];
    for key in ["{32}", "{12}/{12}+{13}=", "{14}_{8}-{9}"].map(fill) {
        assert_found(&cases, &key);
    }
    assert_found(&cases, &"7a3f".repeat(8));
}

#[test]
fn nearly_all_random_keys_are_found_in_any_alphabet() {
    let (lower, digits) = ("abcdefghijklmnopqrstuvwxyz", "0123456789");
    let letters = format!("{lower}{}", lower.to_uppercase());
    let alphabets = [
        format!("{letters}{digits}+/"),
        format!("{letters}{digits}-_"),
        format!("{lower}{digits}"),
        format!("{digits}abcdef"),
        letters,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for alphabet in alphabets {
        let keys =
            (0..200).map(|_| (0..32).map(|_| char::from(*random.choice(alphabet.as_bytes()).unwrap())).collect());
        let missed: Vec<String> =
            keys.filter(|key: &String| secrets_in(&format!("Use api_key={key} now")) != [key]).collect();
        assert!(missed.len() <= 4, "{missed:#?}");
    }
}

#[test]
fn a_password_that_a_person_chose_is_found_too() {
    let cases = [
        "password: SECRET_HERE",
        "spring.datasource.password=SECRET_HERE",
        "db_password: str = 'SECRET_HERE'",
        "define('DB_PASSWORD', 'SECRET_HERE');",
        "<password>SECRET_HERE</password>",
        "- name: DB_PASSWORD\n  value: SECRET_HERE",
        "CREATE USER app WITH PASSWORD 'SECRET_HERE';",
        "machine example.com login me password SECRET_HERE",
        "ENV DB_PASSWORD SECRET_HERE",
        "PGPASSWORD=SECRET_HERE psql",
        "curl -u admin:SECRET_HERE https://example.com",
        "mysql -pSECRET_HERE shop",
        "postgres://app:SECRET_HERE@db:5432/shop",
    ];
    for password in ["hunter2", "Tr0ub4dor!", "Summer.2031", "up/down42"] {
        assert_found(&cases, password);
    }
    let loose = ["the password is SECRET_HERE.", "Server=db;Pwd=SECRET_HERE;Port=1", "requirepass SECRET_HERE"];
    assert_found(&loose, "hunter2");
    let sure = ["  POSTGRES_PASSWORD: SECRET_HERE\n", "passphrase = 'SECRET_HERE'", "Server=db;Pwd=SECRET_HERE;Port=1"];
    assert_found(&sure, "correcthorse");
}

#[test]
fn a_key_makes_its_value_a_secret() {
    let found = ["dbPassword", "name"].map(|key| masked(Some(key), "say \"é\"\n'a'"));
    assert_eq!(found, [Some("[REDACTED:password]".to_owned()), None]);
    let header = masked(Some("Authorization"), &fill("Basic {12}"));
    assert_eq!(header.as_deref(), Some("Basic [REDACTED:authorization-header]"));
}

#[test]
fn hashes_ids_code_and_placeholders_are_left_alone() {
    let harmless = [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Refresh the token since 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "session 3f2b8c1e-9a4d-4e6f-b1c7-5d8e2a9f0b34, call toolu_01A09q90qw90lq917835lq9",
        r#"{"key": "3f2b8c1e-9a4d-4e6f-b1c7-5d8e2a9f0b34", "token": null, "id": "{32}"}"#,
        "public_key = '{32}', cacheKey: '{32}', next_page_token={32} password_hash: {32}",
        "token = next_token()",
        "use api::{CryptGenKey, FileTimeToSystemTime};",
        "Message::Md5Password(Md5PasswordBody), or pass force_zip64 to it",
        "SERVER_AUTH = '1.3.6.1.5.5.7.3.1', TrafficSecret => 'CLIENT_TRAFFIC_SECRET_0'",
        "let token = self.lexer.peek_token_after_whitespace;",
        "const accessToken = refreshedAccessTokenValue;",
        "let key = Ed25519KeyPairFromPkcs8Document;",
        "TOKEN=next_token() MAX_TOKENS=4096 PRIMARY_KEY=id PWD=/work/shop",
        "password: String, secret: Option<Base64Secret>",
        "    password: SecretString\n    password = options.password\n    password: self.typed",
        "connect(password=password, api_key=config.api_key)",
        r#"{"password": "Enter your password", "token": "identifier", "required": ["password", "email"]}"#,
        r#"print("Password: " + typed + "!")"#,
        "The password is required, and we hash the password sha256 style.",
        "API_KEY=${API_KEY} SECRET=$SECRET TOKEN=<token> DB_PASSWORD=\nAPI_KEY=your-key-here",
        "Authorization: Bearer $TOKEN, or Authorization: Bearer YOUR_TOKEN",
        "the bearer authentication-scheme-name",
        "docker run -u 1000:1000 -p 8080:80 shop; mysql -p shop",
        "https://example.com:8080/a@b ssh://git@example.com:22/x postgres://app:${PASSWORD}@db",
        "task-0123456789abcdef0123456789 sk-learn-compatible-estimators ghp_xxxxxxxxxxxxxxxxxxxxxxxx",
        "if line == '-----BEGIN PRIVATE{0} KEY-----' { read_the_lines_of_a_key_until('-----END PRIVATE{0} KEY-----') }",
    ];
    let alarms: Vec<_> = harmless.iter().filter_map(|text| masked(None, &fill(text))).collect();
    assert!(alarms.is_empty(), "{alarms:#?}");
}

#[test]
fn any_mixture_of_names_quotes_and_wide_characters_is_masked_without_a_panic() {
    let key = fill("{32}");
    let pieces = [
        "password",
        "API_KEY",
        "token",
        "<",
        ">",
        "</",
        "=",
        ":",
        " ",
        " is ",
        "\n",
        "\\",
        "\\n",
        "\"",
        "'",
        "`",
        "(",
        ")",
        "[",
        "]",
        ",",
        "é",
        "😀",
        "→",
        "：",
        "value",
        "://",
        "@",
        "curl -u ",
        "[REDACTED:",
        "hunter2",
        &key,
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..5_000 {
        let text: String = (0..random.usize(1..60)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let secrets = find(&UserPatterns::default(), Some("cookie"), &text);
        assert!(secrets.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start), "{text}");
        assert_eq!(mask(&text, &secrets).is_some(), !secrets.is_empty(), "{text}");
    }
}
