//! Tells a secret from the code, the prose and the placeholders that stand in the same places.

/// Whether it is more than the row of `x` or `*` that documentation has.
pub fn is_filled_in(value: &str) -> bool {
    !value.bytes().rev().take(8).all(|byte| b"xX*".contains(&byte))
}

/// Whether it is a value at all, and no variable, call, path, placeholder or earlier mask.
pub fn is_value(value: &str) -> bool {
    const REFERENCES: [&str; 17] = [
        "${",
        "$(",
        "#{",
        "<",
        "{",
        "[",
        "%s",
        "%(",
        "./",
        "../",
        "~/",
        "/run/",
        "your_",
        "your-",
        "process.env",
        "os.env",
        "$env:",
    ];
    let starts_with = |start: &str| value.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    let is_call = value.split_once('(').is_some_and(|(name, rest)| is_name(name) && rest.contains(')'));
    let is_variable = value.strip_prefix(['$', '%']).is_some_and(|name| is_name(name.trim_end_matches('%')));
    is_filled_in(value)
        && !(is_call || is_variable || REFERENCES.into_iter().any(starts_with) || value.ends_with("..."))
}

/// A value that is more than a switch.
pub fn is_literal(value: &str) -> bool {
    let is_keyword = ["true", "false", "null", "none", "undefined"].iter().any(|it| value.eq_ignore_ascii_case(it));
    value.len() >= 4 && !is_keyword && is_value(value)
}

/// Any text can be a password, but a form's label, a field's name or a schema's type is none.
pub fn may_be_password(value: &str) -> bool {
    const TYPES: [&str; 7] = ["string", "required", "optional", "text", "boolean", "number", "unknown"];
    let lower = value.to_ascii_lowercase();
    let is_label = ["passw", "passphrase"].iter().any(|it| lower.contains(it)) && !has_digit(value);
    is_literal(value) && !is_label && !TYPES.contains(&lower.as_str())
}

/// Whether it is a password by its own looks, where a word of prose or a name in a program is as likely.
pub fn looks_like_password(value: &str) -> bool {
    const NUMBERED_TERMS: [&str; 17] = [
        "aes", "argon", "base", "blake", "cve", "hmac", "http", "iso", "oauth", "passlib", "pbe", "pbkdf", "pkcs",
        "rfc", "scram", "sha", "utf",
    ];
    let first_word = value.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let is_term = NUMBERED_TERMS.iter().any(|term| first_word.eq_ignore_ascii_case(term));
    let has_sign =
        value.trim_start_matches(['&', '*', '@', '#', '!', '$']).contains(['@', '#', '$', '%', '^', '&', '*']);
    let is_expression =
        value.contains([' ', '(', '[', '<', '{', ':', '=']) || value.split('.').count() > 1 && is_name(value);
    let is_date_or_version = value.contains(['-', '.', '/']) && !value.contains(char::is_alphabetic);
    let is_unusual = (has_digit(value) || has_sign) && !(is_term || is_expression || is_date_or_version);
    is_random(value) || value.len() >= 6 && is_unusual && may_be_password(value)
}

/// The value in a line of a settings file. A line of a program can look the same, and then has a type or a variable.
pub fn is_password_setting(value: &str) -> bool {
    const OBJECTS: [&str; 9] = ["self", "this", "args", "config", "options", "settings", "req", "env", "var"];
    let is_member = value.split_once('.').is_some_and(|(object, _)| OBJECTS.contains(&object) || object.len() == 1);
    let is_type = value.starts_with(|c: char| c.is_uppercase() || "&*!".contains(c)) && !has_digit(value);
    let is_code = is_member || is_type || value.contains(['(', '[', '<', '{', ':']);
    value.len() >= 6 && !is_code && may_be_password(value)
}

/// A key that a person may have typed.
pub fn is_key(value: &str) -> bool {
    let is_constant = value.contains('_') && !value.contains(char::is_lowercase) && is_name(value);
    let has_both = has_digit(value) && value.contains(char::is_alphabetic);
    let is_typed = value.len() >= 10 && has_both && !is_constant && !value.contains([' ', '/', '(']);
    is_random(value) || (is_typed || is_long_word(value)) && is_literal(value)
}

/// A key that happens to look like words. In quotes, it is unlikely to be anything else.
pub fn is_long_word(value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let is_path = value.contains('/') && !value.contains(char::is_uppercase);
    value.len() >= 16 && is_word && has_digit(value) && !is_path && is_filled_in(value)
}

/// Whether a generator made it, and not a person who was naming something.
pub fn is_random(value: &str) -> bool {
    if value.len() < 16 || !value.bytes().all(|byte| byte.is_ascii_graphic()) || value.contains("://") {
        return false;
    }
    let kinds: [fn(&u8) -> bool; 3] = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    let is_mixed = kinds.iter().filter(|is_of_kind| value.as_bytes().iter().any(is_of_kind)).count() >= 2;
    let mut runs = value.split(['_', '-', '.', '/', ':', ',', '(', ')', '[', ']', '<', '>']);
    is_mixed && (is_hexadecimal(value) || runs.any(is_random_run) || is_base64(value)) && is_literal(value)
}

/// As hashes and UUIDs are, but also many keys.
pub fn is_hexadecimal(value: &str) -> bool {
    value.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Its signs cut it into runs that are too short to judge. But its case keeps changing, and a name's does not.
fn is_base64(value: &str) -> bool {
    let count = |is_of_kind: fn(&u8) -> bool| value.bytes().filter(is_of_kind).count();
    let rarer_case = count(u8::is_ascii_lowercase).min(count(u8::is_ascii_uppercase));
    let is_encoded = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/_-=".contains(&byte));
    let in_words = || words(value).filter(|word| is_pronounceable(word)).map(str::len).sum::<usize>();
    is_encoded
        && rarer_case * 4 >= value.len()
        && words(value).count() * 4 >= value.len()
        && in_words() * 4 < value.len() * 3
}

/// Most of a name is words, and most of a key is not.
fn is_random_run(run: &str) -> bool {
    if run.len() < 10 {
        return false;
    }
    let (in_words, count) = words(run).fold((0, 0), |(in_words, count), word| {
        (in_words + if is_pronounceable(word) { word.len() } else { 0 }, count + 1)
    });
    let is_short = run.len() < 16;
    // Without capitals to part them, any letters look like a word. But a name has few numbers.
    let is_in_one_case = !run.contains(char::is_lowercase) || !run.contains(char::is_uppercase);
    if !is_short && is_in_one_case && count >= 4 {
        return true;
    }
    count >= 3 && in_words * if is_short { 3 } else { 2 } < run.len() || !is_short && count * 3 > run.len()
}

fn is_pronounceable(word: &str) -> bool {
    let consonants = || word.split(|c: char| "aeiouyAEIOUY".contains(c));
    word.len() >= 3 && consonants().count() > 1 && consonants().all(|run| run.len() <= 4)
}

/// `parseHTTPHeader_v2` gives `parse`, `HTTP`, `Header`, `v` and `2`.
pub fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let bytes = rest.as_bytes();
        let end_of =
            |start: usize, is_part: fn(&u8) -> bool| start + bytes[start..].iter().take_while(|it| is_part(it)).count();
        let end = match end_of(0, u8::is_ascii_uppercase) {
            _ if bytes.first()?.is_ascii_digit() => end_of(0, u8::is_ascii_digit),
            capitals @ 0..=1 => end_of(capitals, u8::is_ascii_lowercase),
            capitals if bytes.get(capitals).is_some_and(u8::is_ascii_lowercase) => capitals - 1,
            capitals => capitals,
        };
        let word;
        (word, rest) = rest.split_at(end);
        Some(word)
    })
}

/// A variable or a function, or a path to one.
fn is_name(text: &str) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && words(part).filter(|word| has_digit(word)).count() <= 1
    };
    text.split(['.', ':']).filter(|part| !part.is_empty()).all(is_identifier) && !text.is_empty()
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}
