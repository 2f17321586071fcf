// Rating by keyboard: a key answers the current question, and Enter saves.

const useKeys = document.getElementById("use-keys");
useKeys.checked = localStorage.getItem("vail-keys") !== "off";
useKeys.addEventListener("change", () => localStorage.setItem("vail-keys", useKeys.checked ? "on" : "off"));

const TWO_DIGITS_WITHIN_MS = 900;
let lastTyped = { key: "", at: 0, question: null };

export function markCurrentQuestion(question) {
  const all = [...document.querySelectorAll("#answers .question")];
  question ??= all.find((each) => !each.querySelector(":checked")) ?? all[0];
  all.forEach((each) => each.classList.toggle("current", each === question));
}

function answer(key) {
  const option = (question, typed) => question?.querySelector(`[data-answer="${CSS.escape(typed)}"]`);
  const justNow = lastTyped.key && Date.now() - lastTyped.at < TWO_DIGITS_WITHIN_MS && lastTyped.question.isConnected;
  // "1" then "0" is ten at any speed. If 1 and 10 were meant, a question stays open and Enter is refused;
  // the other reading would silently store the worst score as the best.
  const ten = lastTyped.key + key === "10" && lastTyped.question.isConnected;
  const twoDigits = (justNow || ten) && lastTyped.question.querySelector(`[value="${CSS.escape(lastTyped.key + key)}"]`);
  const input = twoDigits || option(document.querySelector(".question.current"), key);
  if (!input) return false;
  const question = input.closest(".question");
  lastTyped = { key: twoDigits ? "" : key, at: Date.now(), question };
  input.click();
  input.focus({ preventScroll: true });
  const all = [...document.querySelectorAll("#answers .question")];
  const next = all[all.indexOf(question) + 1] ?? question;
  markCurrentQuestion(next);
  if (next !== question) next.scrollIntoView({ block: "nearest" });
  return true;
}

function press(key) {
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]:not([hidden])`);
  if (!control) return false;
  control.click();
  if (control.parentElement.open) control.parentElement.querySelector("textarea, button").focus();
  return true;
}

function handled(event) {
  const { target, key } = event;
  const typing = target.matches("textarea");
  const form = document.getElementById("answers");
  if (key === "Enter") {
    if (!form || (typing ? !(event.ctrlKey || event.metaKey) : target.matches("a, button, summary"))) return false;
    if (!event.repeat) form.querySelector("button.main").click();
    return true;
  }
  if (typing && key === "Escape") {
    target.blur();
    return true;
  }
  if (typing || !useKeys.checked || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return false;
  return answer(key.toLowerCase()) || press(key.toLowerCase());
}

document.addEventListener("keydown", (event) => {
  if (!document.querySelector("dialog[open]") && !event.isComposing && handled(event)) event.preventDefault();
});
document.addEventListener("focusin", ({ target }) => {
  if (target.matches("#answers .question input")) markCurrentQuestion(target.closest(".question"));
});
