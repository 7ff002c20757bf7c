// Buttons that make one API call: data-request (stop, delete, export...) and data-submit (a job).

import { hideWhenBack, request, startJob } from "./api.js";

async function act({ submit, request: url, method, then }) {
  if (submit) return startJob(JSON.parse(submit));
  await request(method, url);
  return then ? location.assign(then) : location.reload();
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-request], [data-submit]");
  if (!button || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  button.disabled = true;
  try {
    await act(button.dataset);
  } catch (error) {
    const alert = Object.assign(document.getElementById("alert"), {
      hidden: false,
      textContent: error.message,
    });
    alert.scrollIntoView({ block: "nearest" });
    button.disabled = false;
    hideWhenBack(alert);
  }
});
