// The server writes all HTML, and escapes it. Any other text goes into the page only as `textContent`.

const byId = (id) => document.getElementById(id);
const conversation = byId("conversation");
const question = byId("question");
const UNREACHABLE = "The server cannot be reached. Check that it is still running, and try again.";
const UNFINISHED = "The server stopped before it had an answer. Its own output may say why.";
const STOPPED = "Stopped.";
let underWay; // the AbortController of the question that is being answered

// Send a request, with a JSON body if one is given. A refusal is thrown, with the server's message.
async function request(path, body, signal) {
  const options = { headers: {}, signal };
  if (sessionStorage.token) options.headers.Authorization = `Bearer ${sessionStorage.token}`;
  if (body) {
    options.method = "POST";
    options.headers["Content-Type"] = "application/json";
    options.body = JSON.stringify(body);
  }
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  if (response.ok) return response;
  if (response.status === 401) {
    byId("sign-in").hidden = false;
    byId("token").focus();
    throw new Error(sessionStorage.token ? "That is not this server's token." : "");
  }
  const refusal = await response.json().catch(() => ({ message: UNFINISHED }));
  throw new Error(refusal.message);
}

// Yield each line of a response as it arrives, parsed as JSON.
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

// Do some work for a turn, and show under it why that failed, or else whether it has feedback.
async function reporting(turn, work) {
  const outcome = turn.querySelector(".outcome");
  outcome.textContent = "";
  outcome.classList.remove("error");
  try {
    await work();
    outcome.textContent = turn.dataset.saved;
  } catch (error) {
    outcome.classList.add("error");
    outcome.textContent = error.message;
  }
  outcome.scrollIntoView({ block: "nearest" });
  keepConversation();
}

// Keep the answers in the tab, so that they outlast a reload: the latest ones, if its storage cannot hold all.
function keepConversation() {
  const turns = Array.from(conversation.querySelectorAll("[data-id]"), (turn) => turn.outerHTML);
  sessionStorage.removeItem("conversation");
  while (turns.length) {
    try {
      sessionStorage.setItem("conversation", turns.join(""));
      return;
    } catch {
      turns.shift();
    }
  }
}

async function answer(turn, text, signal) {
  const earlier = Array.from(conversation.querySelectorAll("[data-id]"), (each) => each.dataset.id);
  const progress = turn.querySelector(".progress");
  try {
    for await (const event of events(await request("answers", { question: text, earlier }, signal))) {
      if (event.kind === "error") throw new Error(event.text);
      if (event.kind !== "step") {
        turn.dataset.id = event.id;
        turn.dataset.kind = event.kind;
        turn.querySelector(".reply").innerHTML = event.text;
        return;
      }
      if (progress.lastChild.textContent !== event.text) {
        progress.appendChild(document.createElement("li")).textContent = event.text;
        progress.lastChild.scrollIntoView({ block: "nearest" });
      }
    }
    throw new Error(UNFINISHED);
  } catch (error) {
    throw signal.aborted ? new Error(STOPPED) : error;
  } finally {
    progress.remove();
  }
}

async function sendFeedback(turn, feedback) {
  const response = await request(`answers/${turn.dataset.id}/feedback`, feedback);
  showCorrection(turn, false);
  turn.dataset.saved = (await response.json()).message;
}

function showCorrection(turn, isShown) {
  const form = turn.querySelector(".correction");
  const button = turn.querySelector("[data-corrects]");
  if (form.contains(document.activeElement)) button.focus();
  form.hidden = !isShown;
  button.setAttribute("aria-expanded", isShown);
  if (isShown) form.elements.text.focus();
}

// A plain link would not carry the token.
async function download(turn, format) {
  const response = await request(`answers/${turn.dataset.id}.${format}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `answer.${format}`;
  link.click();
}

function updateControls(isBusy) {
  byId("ask").disabled = isBusy;
  byId("stop").hidden = !isBusy;
  byId("restart").disabled = isBusy;
  byId("restart").hidden = !conversation.children.length;
  question.placeholder = conversation.querySelector("[data-id]") ? "Follow up, or ask another" : "Ask a question";
}

async function start() {
  try {
    byId("sources").innerHTML = await (await request("sources")).text();
    byId("trouble").hidden = true;
    byId("sign-in").hidden = true;
    byId("asking").hidden = false;
    const sources = byId("sources").querySelector("details");
    // A server that was started anew knows none of the answers, and may have other sources.
    if (sessionStorage.run !== sources.dataset.run) sessionStorage.removeItem("conversation");
    sessionStorage.run = sources.dataset.run;
    conversation.innerHTML = sessionStorage.conversation ?? "";
    sources.open &&= !conversation.children.length;
    conversation.lastElementChild?.scrollIntoView();
    updateControls(false);
    question.focus();
  } catch (error) {
    byId("trouble").textContent = error.message;
    byId("trouble").hidden = !error.message;
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.token = byId("token").value.trim();
  start();
});

byId("asking").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = question.value;
  const turn = conversation.appendChild(byId("turn").content.firstElementChild.cloneNode(true));
  turn.querySelector("h2").textContent = text;
  question.value = "";
  question.focus();
  byId("sources").querySelector("details").open = false;
  updateControls(true);
  turn.scrollIntoView();
  underWay = new AbortController();
  await reporting(turn, () => answer(turn, text, underWay.signal));
  if (turn.dataset.kind !== "answer") question.value ||= text; // so that Enter tries it again
  updateControls(false);
  turn.scrollIntoView();
});

// The server ends a question when its request is gone.
byId("stop").addEventListener("click", () => {
  underWay.abort();
  question.focus();
});

byId("restart").addEventListener("click", () => {
  conversation.replaceChildren();
  keepConversation();
  start();
});

conversation.addEventListener("click", ({ target }) => {
  const turn = target.closest("article");
  if (target.matches("[data-feedback]")) {
    reporting(turn, () => sendFeedback(turn, { kind: target.dataset.feedback, text: target.value }));
  }
  if (target.matches("[data-download]")) reporting(turn, () => download(turn, target.dataset.download));
  if (target.matches("[data-corrects]")) showCorrection(turn, turn.querySelector(".correction").hidden);
});

conversation.addEventListener("submit", (event) => {
  event.preventDefault();
  const turn = event.target.closest("article");
  const { text, question: whole } = event.target.elements;
  reporting(turn, () => sendFeedback(turn, { kind: event.submitter.value, text: text.value, question: whole?.value }));
});

start();
