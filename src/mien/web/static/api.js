// Calls to the server.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

let token = "";

export function useToken(given) {
  token = given;
}

export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value !== "") form.append(name, value);
  return form;
}

// Only XMLHttpRequest reports how far an upload has come.
export function call(method, path, { body, signal, onUpload } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    const abort = () => request.abort();
    request.open(method, path);
    request.responseType = "json";
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onload = () => {
      if (request.status < 300) resolve(request.response);
      else reject(new Refusal(request.status, request.response?.detail ?? `the server answered ${request.status}`));
    };
    request.onerror = () => reject(new Error("the server does not answer; is mien serve still running?"));
    request.onabort = () => reject(signal.reason);
    request.onloadend = () => signal?.removeEventListener("abort", abort);
    signal?.addEventListener("abort", abort);
    request.send(body);
  });
}

// A long job must outlast a short loss of the network.
async function ask(path, signal) {
  for (let left = 30; ; left--) {
    try {
      return await call("GET", path, { signal });
    } catch (error) {
      if (error.status || signal.aborted || !left) throw error;
      await pause(1000);
    }
  }
}

// A file's rows and previews. The server forgets them as soon as they are here.
export async function read(file, settings, signal, onProgress) {
  const body = formOf({ ...settings, previews: true, file });
  let job;
  while (!job) {
    try {
      job = await call("POST", "v1/jobs", { body, signal, onUpload: (share) => onProgress("Sending", share) });
    } catch (error) {
      if (error.status !== 429) throw error;
      onProgress("Waiting to send");
      await pause(2000);
    }
  }
  const path = `v1/jobs/${job.id}`;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const forget = () => fetch(path, { method: "DELETE", headers, keepalive: true }).catch(() => {});
  window.addEventListener("pagehide", forget);
  try {
    for (let wait = 20; job.status === "waiting" || job.status === "running"; wait = Math.min(300, 1.5 * wait)) {
      onProgress(job.status === "waiting" ? "Waiting to read" : "Reading", job.progress || undefined);
      await pause(wait);
      job = await ask(path, signal);
    }
    return await ask(`${path}/rows`, signal);
  } finally {
    window.removeEventListener("pagehide", forget);
    forget();
  }
}
