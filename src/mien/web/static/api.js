// Calls to the server.

import { pause } from "./dom.js";
import { askForToken, authorization, noteAccepted } from "./token.js";

const SILENT = "the server does not answer; is mien serve still running?";
const [POLL_TIMEOUT_MS, PATIENCE_MS] = [3000, 30_000];

export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) form.append(name, value);
  return form;
}

// An error has the `status` of a refusal, or none if no answer came. A call that lacks the token waits for it.
export async function call(method, path, options = {}) {
  while (true) {
    try {
      return await send(method, path, options).then((answer) => (noteAccepted(), answer));
    } catch (error) {
      if (error.status !== 401) throw error;
      await Promise.race([askForToken(), new Promise((resolve) => options.signal?.addEventListener("abort", resolve))]);
    }
  }
}

// Only XMLHttpRequest reports how far an upload has come.
function send(method, path, { body, signal, onUpload, timeout = 0 }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open(method, path);
    Object.assign(request, { responseType: "json", timeout });
    for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onload = () => {
      const { status, response } = request;
      if (status < 300) resolve(response);
      else reject(Object.assign(new Error(response?.detail ?? `the server answered ${status}`), { status }));
    };
    request.onerror = request.ontimeout = () => reject(new Error(SILENT));
    request.onabort = () => reject(signal.reason);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}

// A long job must outlast a short loss of the network.
async function ask(path, options, onProgress) {
  const until = performance.now() + PATIENCE_MS;
  while (true) {
    try {
      return await call("GET", path, options);
    } catch (error) {
      if (error.status === 404) throw new Error("the server was stopped before it had read this");
      if (error.status || options.signal.aborted || performance.now() > until) throw error;
      onProgress("The server does not answer. Still trying for");
      await pause(1000);
    }
  }
}

// A file's rows and previews. The server forgets them as soon as they are here.
export async function read(fields, signal, onProgress) {
  const body = formOf({ ...fields, previews: true });
  let job;
  while (!job) {
    try {
      // A browser may report a refused upload as a broken connection, so a small call goes first.
      await call("GET", "v1/model", { signal, timeout: 3 * POLL_TIMEOUT_MS });
      job = await call("POST", "v1/jobs", { body, signal, onUpload: (share) => onProgress("Sending", share) });
    } catch (error) {
      if (error.status !== 429) throw error;
      onProgress("Waiting to send");
      await pause(2000);
    }
  }
  const path = `v1/jobs/${job.id}`;
  const forget = () => fetch(path, { method: "DELETE", headers: authorization(), keepalive: true }).catch(() => {});
  window.addEventListener("pagehide", forget);
  try {
    for (let wait = 20; job.status === "waiting" || job.status === "running"; wait = Math.min(300, 1.5 * wait)) {
      onProgress(job.status === "waiting" ? "Waiting to read" : "Reading", job.progress || undefined);
      await pause(wait);
      job = await ask(path, { signal, timeout: POLL_TIMEOUT_MS }, onProgress);
    }
    return await ask(`${path}/rows`, { signal }, onProgress);
  } finally {
    window.removeEventListener("pagehide", forget);
    forget();
  }
}
