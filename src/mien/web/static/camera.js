// Live results from the webcam.

import { call, formOf } from "./api.js";
import { Curves } from "./curves.js";
import { counted, element } from "./dom.js";
import { Timeline, endsOf } from "./timeline.js";

const [STALLED_MS, PANELS_EVERY_MS, CURVES_S] = [2000, 200, 20];
const ADVICE = {
  NotFoundError: "No camera was found. Plug one in, and try again.",
  NotAllowedError: "The camera is blocked. Allow it with the icon beside the browser's address, and in the system's privacy settings, and try again.",
  NotReadableError: "The camera does not start. Close any other program that uses it, and try again.",
};

export async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the camera only on localhost or over HTTPS. Open the page by such an address.");
  try {
    return await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480, frameRate: 30 } });
  } catch (error) {
    throw new Error(ADVICE[error.name] ?? ADVICE.NotReadableError);
  }
}

// Runs until the signal aborts or the camera goes, and adds each frame's rows to the result.
export async function watch(stream, result, { points }, signal) {
  const video = element("video", { srcObject: stream, muted: true, playsInline: true });
  const canvas = element("canvas");
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const path = `v1/cameras/${crypto.randomUUID()}`;
  const recent = []; // the rows of each frame that the curves show
  let [start, last, problem, sending] = [null, null, null, Promise.resolve()];
  let [shownAt, answeredAt, panelsAt] = [performance.now(), performance.now(), -Infinity];

  async function send(file, frame, now) {
    const body = formOf({ frame: String(frame), time_s: ((now - start) / 1000).toFixed(3), file, points, previews: true });
    const skipIfBusy = (error) => (error.status === 429 ? {} : Promise.reject(error));
    const { rows, preview } = await call("POST", path, { body, signal }).catch(skipIfBusy);
    if (!rows) return;
    if (!result.rows.length) result.explain({}, preview);
    answeredAt = performance.now();
    recent.push(rows);
    while (recent[0][0].time_s < rows[0].time_s - CURVES_S) recent.shift();
    result.add(rows);
    result.root.classList.remove("stalled");
    // Boxes follow every frame. Nobody reads numbers that fast, and drawing them would cost frames.
    const withPanels = answeredAt - panelsAt > PANELS_EVERY_MS;
    result.showFaces(rows, { withPanels });
    if (!withPanels) return;
    panelsAt = answeredAt;
    const times = recent.slice(-30).map(([row]) => row.time_s);
    if (times.length > 1) result.say(`${counted(Math.max(1, Math.round((times.length - 1) / (times.at(-1) - times[0]))), "frame")} a second`);
  }

  // An old picture, or old boxes on a new one, must not pass for live.
  const watchdog = setInterval(() => {
    if (performance.now() - answeredAt < STALLED_MS || document.hidden) return;
    const isCamera = shownAt <= answeredAt;
    result.root.classList.add("stalled");
    result.showFaces([]);
    result.say("", isCamera ? "The camera sends no new pictures. Check its cable and its shutter." : "The server does not answer.");
  }, 250);

  result.root.classList.add("moving");
  result.useMedia(video);
  video.play().catch(() => {}); // it never settles if no picture comes, which the watchdog reports
  showCurves(result, recent);
  try {
    // One frame is encoded while the server reads the one before. Frames that come meanwhile are dropped.
    while (!signal.aborted) {
      if (!stream.active) throw new Error("The camera was disconnected. Plug it in, and use it again.");
      const shown = await nextFrame(video);
      if (!shown || !stream.active) continue; // a camera that goes leaves a black picture
      const now = performance.now();
      if (start === null) result.resize((canvas.width = video.videoWidth), (canvas.height = video.videoHeight));
      start ??= now;
      context.drawImage(video, 0, 0, canvas.width, canvas.height);
      const picture = canvas.toDataURL("image/jpeg", 0.9); // toBlob waits for the browser to be idle, which halves the rate
      if (picture === last) continue; // a frozen camera may repeat its picture, while a live one has some grain
      [last, shownAt] = [picture, now];
      const file = new Blob([Uint8Array.fromBase64(picture.split(",")[1])], { type: "image/jpeg" });
      await sending;
      sending = send(file, shown.presentedFrames - 1, now);
      sending.catch(() => {}); // it is awaited a frame later
    }
  } catch (error) {
    if (!signal.aborted) problem = error.message;
  }
  for (const track of stream.getTracks()) track.stop();
  await sending.catch(() => {});
  clearInterval(watchdog);
  showRecording(result, problem);
}

function showCurves(result, recent) {
  const curves = new Curves();
  result.controls.append(curves.root);
  result.onFace = (row) => {
    if (row) {
      const [times, end] = [recent.map(([each]) => each.time_s), Math.max(CURVES_S, row.time_s)];
      curves.draw(recent.flat().filter((each) => each.track === row.track), endsOf(times), [end - CURVES_S, end]);
    }
    curves.read(row);
  };
}

// No picture is kept, but the rows are.
function showRecording(result, problem) {
  result.showFaces([]);
  result.root.classList.remove("pictured", "stalled");
  const timeline = result.rows.length ? new Timeline(result) : null;
  result.controls.replaceChildren(timeline?.root ?? "");
  result.say(timeline?.summary ?? "No frames", problem);
  if (!timeline) return;
  timeline.moveTo(0);
  timeline.onSeek = (time) => result.showFaces(timeline.moveTo(time));
}

// A hidden tab gets no frames, and must still notice that it is to stop.
function nextFrame(video) {
  return new Promise((resolve) => {
    video.requestVideoFrameCallback((_, shown) => resolve(shown));
    setTimeout(resolve, 500, null);
  });
}
