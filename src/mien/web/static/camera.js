// Live results from the webcam.

import { call, formOf } from "./api.js";
import { counted, element } from "./view.js";

// Runs until the signal aborts, and adds each frame's rows to the result.
export async function watch(result, signal) {
  if (!navigator.mediaDevices) throw new Error("browsers allow the camera only on localhost or over HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 480, frameRate: 30 } });
  const video = element("video", { srcObject: stream, muted: true, playsInline: true });
  const path = `v1/cameras/${crypto.randomUUID()}`;
  const recent = [];
  let [start, count, sending] = [null, 0, Promise.resolve()];
  try {
    result.useMedia(video);
    await video.play();
    result.resize(video.videoWidth, video.videoHeight);
    const canvas = element("canvas", { width: video.videoWidth, height: video.videoHeight });
    const context = canvas.getContext("2d", { willReadFrequently: true });

    async function send(file, frame, now) {
      const body = formOf({ frame, time_s: ((now - start) / 1000).toFixed(3), file });
      const skipIfBusy = (error) => (error.status === 429 ? {} : Promise.reject(error));
      const { rows } = await call("POST", path, { body, signal }).catch(skipIfBusy);
      if (!rows) return;
      result.rows.push(...rows);
      result.showFaces(rows);
      count += 1;
      if (recent.push(now) > 30) recent.shift();
      if (count > 1) result.say(`${Math.round((1000 * (recent.length - 1)) / (now - recent[0]))} frames a second`);
    }

    // One frame is encoded while the server reads the one before. Frames that come meanwhile are dropped.
    while (!signal.aborted && stream.active) {
      const shown = await nextFrame(video);
      if (!shown) continue;
      const now = performance.now();
      start ??= now;
      context.drawImage(video, 0, 0);
      const file = jpegOf(canvas);
      await sending;
      sending = send(file, shown.presentedFrames - 1, now);
      sending.catch(() => {}); // it is awaited a frame later
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    video.pause();
    for (const track of stream.getTracks()) track.stop();
    result.stage.hidden = result.faces.hidden = true;
    result.say(`${counted(count, "frame")}, which are in the table`);
  }
}

// A hidden tab gets no frames, and must still notice that it is to stop.
function nextFrame(video) {
  return new Promise((resolve) => {
    video.requestVideoFrameCallback((_, shown) => resolve(shown));
    setTimeout(resolve, 500, null);
  });
}

// toBlob waits for the browser to be idle, which halves the rate.
function jpegOf(canvas) {
  const text = atob(canvas.toDataURL("image/jpeg", 0.9).split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes], { type: "image/jpeg" });
}
