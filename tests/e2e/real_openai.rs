//! The official `openai` Python client, unchanged. `docs/testing.md` says how to run this.

use tokio::process::Command;
use yabby_fakes::Reply;

use crate::world::{GATEWAY_TOKEN, World};

const PYTHON_VARIABLE: &str = "YABBY_TEST_OPENAI_PYTHON";
const SCRIPT: &str = r#"
import openai

client = openai.OpenAI()
said = lambda text: dict(model="yabby/main", user="ann", messages=[{"role": "user", "content": text}])
assert "yabby/main" in [model.id for model in client.models.list()]
assert client.models.retrieve("yabby/main").owned_by == "yabby"

whole = client.chat.completions.create(temperature=0.2, **said("你好"))
assert whole.choices[0].message.content == "re: 你好" and whole.usage.total_tokens > 0

with client.chat.completions.stream(stream_options={"include_usage": True}, **said("go on")) as stream:
    streamed = stream.get_final_completion()
assert streamed.choices[0].message.content == "re: go on" and streamed.usage.total_tokens > 0

for error, call in [
    (openai.AuthenticationError, lambda: openai.OpenAI(api_key="wrong").models.list()),
    (openai.NotFoundError, lambda: client.chat.completions.create(**{**said("hi"), "model": "gpt-4"})),
    (openai.InternalServerError, lambda: client.chat.completions.create(**said("fail"))),
    (openai.APIError, lambda: list(client.chat.completions.create(stream=True, **said("fail")))),
]:
    try:
        call()
    except error:
        continue
    raise SystemExit(f"no {error}")
print("openai", openai.__version__)
"#;

#[tokio::test]
async fn the_python_client_lists_completes_streams_and_understands_errors() {
    let Ok(python) = std::env::var(PYTHON_VARIABLE) else {
        return println!("skipped: {PYTHON_VARIABLE} is not set");
    };
    let world = World::new();
    world.model.improvise(|request| match request.last_line() {
        "fail" => Reply::refuse(404, serde_json::json!({ "error": { "message": "gone" } })),
        line => Reply::text(&format!("re: {line}")),
    });
    let daemon = world.start().await;
    let mut command = Command::new(python);
    command.args(["-c", SCRIPT]).env_clear().env("OPENAI_API_KEY", GATEWAY_TOKEN);
    assert!(
        command
            .env("OPENAI_BASE_URL", daemon.url().await + "/v1")
            .status()
            .await
            .unwrap()
            .success()
    );
    assert_eq!(world.model.requests().len(), 4, "the client must not repeat a failed turn");
}
