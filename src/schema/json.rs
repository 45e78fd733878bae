//! The JSON objects in other libraries' metadata.

use std::fmt;

use serde_json::{Deserializer, Value};

/// Its members keep their order and their text, which a [`Value`] wouldn't: Hugging Face's order is that
/// of a struct's fields, and pandas' `attrs` may hold any number.
#[derive(Clone, Default)]
pub struct Object(Vec<Member>);

#[derive(Clone)]
struct Member {
    key: String,
    text: String,
}

/// The member that `rest` starts with after `separator`, which it is moved past.
fn next_member(rest: &mut &str, separator: char) -> Option<Member> {
    let text = rest.trim_start().strip_prefix(separator)?;
    let mut keys = Deserializer::from_str(text).into_iter::<String>();
    let key = keys.next()?.ok()?;
    let text = text[keys.byte_offset()..].trim_start().strip_prefix(':')?;
    // Python writes these words for floats that JSON lacks, so numbers of their lengths stand in for them.
    let in_json = || text.replace("NaN", "100").replace("Infinity", "10000000");
    let len = value_len(text).or_else(|| value_len(&in_json()))?;
    let (text, after) = text.split_at(len);
    *rest = after;
    Some(Member { key, text: text.trim_start().to_owned() })
}

/// That of the value that `text` starts with.
fn value_len(text: &str) -> Option<usize> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

/// The members of an object, as far as it is valid.
fn members(rest: &mut &str) -> impl Iterator<Item = Member> {
    let mut separator = '{';
    std::iter::from_fn(move || next_member(rest, std::mem::replace(&mut separator, ',')))
}

/// One member of an object, without parsing those after it.
pub fn member(mut text: &str, key: &str) -> Option<Value> {
    members(&mut text).find(|member| member.key == key)?.text.parse().ok()
}

impl Object {
    /// `None` unless it is an object with members.
    pub fn parse(mut text: &str) -> Option<Self> {
        let object = Self(members(&mut text).collect());
        (text.trim() == "}").then_some(object)
    }

    fn text_of(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|member| member.key == key).map(|member| member.text.as_str())
    }

    /// A member, or null.
    pub fn get(&self, key: &str) -> Value {
        self.text_of(key).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// A member that is an object, or an empty one.
    pub fn object(&self, key: &str) -> Self {
        self.text_of(key).and_then(Self::parse).unwrap_or_default()
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.iter().map(|member| member.key.clone()).collect()
    }

    pub fn has(&self, key: &str) -> bool {
        self.text_of(key).is_some()
    }

    /// Sets a member to something that displays as JSON.
    pub fn set(&mut self, key: &str, json: &impl fmt::Display) {
        let text = json.to_string();
        match self.0.iter_mut().find(|member| member.key == key) {
            Some(member) => member.text = text,
            None => self.0.push(Member { key: key.to_owned(), text }),
        }
    }

    pub fn copy_from(&mut self, other: &Self, key: &str) {
        if let Some(text) = other.text_of(key) {
            self.set(key, &text);
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|member| member.key != key);
    }

    /// The same members under other keys, less those that get none.
    pub fn with_keys(self, new_key: &dyn Fn(&str) -> Option<String>) -> Self {
        let renamed = |member: Member| Some(Member { key: new_key(&member.key)?, ..member });
        Self(self.0.into_iter().filter_map(renamed).collect())
    }

    /// Its text, which is `original` if that says the same.
    pub fn respell(&self, original: &str) -> String {
        let text = self.to_string();
        if means_the_same(original, &text) { original.to_owned() } else { text }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |Member { key, text }: &Member| format!("{}: {text}", Value::from(key.as_str()));
        write!(f, "{{{}}}", self.0.iter().map(show).collect::<Vec<_>>().join(", "))
    }
}

/// Whether two texts are equal, or are JSON that differs only in its spaces, escapes and order of members.
pub fn means_the_same(a: &str, b: &str) -> bool {
    let parse = |text: &str| text.parse::<Value>().ok();
    a == b || parse(a).is_some_and(|value| Some(value) == parse(b))
}
