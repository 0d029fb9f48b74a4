// Talks to the server, and tells a lost connection from a refusal.
const PATIENCE_MS = 8000; // A network that drops out gives no error, only silence.
const signed = (path) => path + location.search;

// No reply came, so nobody knows whether the request arrived.
class NoReply extends Error {}
// The server was started again, and has another token.
class Restarted extends Error {}

async function request(path, read, options) {
  let response, body;
  try {
    response = await fetch(signed(path), options);
    body = await (response.ok ? read(response) : response.text());
  } catch {
    throw new NoReply("The app does not answer.");
  }
  if (response.status === 403) throw new Restarted(body);
  if (!response.ok) throw new Error(body);
  return body;
}

function postJson(path, message) {
  const control = new AbortController();
  setTimeout(() => control.abort(), PATIENCE_MS);
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(message), signal: control.signal };
  return request(path, (response) => response.json(), options);
}
