// The server's token, which lasts as long as the tab.

import { page } from "./dom.js";

let [asking, accepted] = [null, sessionStorage.token];

export function noteAccepted() {
  accepted = sessionStorage.token;
}

export function authorization() {
  return sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
}

// Resolves once the user has given a token. Every call that was refused waits for the same form.
export function askForToken() {
  if (asking) return asking;
  const isNew = sessionStorage.token !== accepted;
  page.refusal.textContent = !sessionStorage.token ? "" : isNew ? "That is not the token." : "The server's token has changed.";
  page.login.hidden = false;
  page.token.select();
  asking = new Promise((resolve) => {
    page.login.onsubmit = (event) => {
      event.preventDefault();
      const token = page.token.value.trim();
      const odd = token.match(/[^ -~]/u);
      if (odd) {
        page.refusal.textContent = `A token cannot hold the character ${odd[0]}. Copy it again, without any quotes around it.`;
        return;
      }
      [sessionStorage.token, page.login.hidden, asking] = [token, true, null];
      resolve();
    };
  });
  return asking;
}
