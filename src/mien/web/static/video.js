// Playing and scrubbing a video: in the browser's player if that shows the frames that were read, or else as stills.

import { button, element, pause } from "./dom.js";
import { Timeline, lastAtOrBefore } from "./timeline.js";

const LOAD_MS = 4000; // phones may load nothing before a tap

// `file` is null if the browser is not to play it. Returns a summary.
export async function showVideo(result, file, { stills, origin_s: origin }) {
  const timeline = new Timeline(result);
  const picture = result.media;
  const slider = element("input", { type: "range", value: 0, ariaLabel: "Time" });
  const clock = element("output");
  const play = button("Play", () => (play.textContent === "Play" ? start() : stop()));
  let { video, shift } = (file && (await playable(file, origin, timeline.times, result.stage))) ?? {};
  let [stops, run, drawn] = [timeline.times, 0, null];

  function draw(time) {
    const rows = timeline.moveTo(time);
    if (rows !== drawn || !video || video.paused) result.showFaces((drawn = rows));
    clock.value = slider.ariaValueText = `${minutes(time)} / ${minutes(timeline.length)}`;
  }

  async function seek(at) {
    slider.value = at;
    if (video) return void (video.currentTime = stops[at] + shift + 0.002); // boxes follow once the picture has
    await result.showPicture(stills[at].picture);
    draw(stops[slider.value]);
  }

  async function start() {
    const own = ++run;
    play.textContent = "Pause";
    if (slider.value === slider.max) await seek(0);
    video?.play().catch(stop);
    while (own === run && !video?.ended) {
      if (video) {
        await new Promise(requestAnimationFrame);
        if (video && !video.seeking) follow();
      } else if (slider.value !== slider.max) {
        await pause(1000 * (stops[slider.valueAsNumber + 1] - stops[slider.value]));
        if (own === run) await seek(Math.min(slider.valueAsNumber + 1, stops.length - 1));
      } else break;
    }
    if (own === run) stop();
  }

  function stop() {
    [run, play.textContent] = [run + 1, "Play"];
    video?.pause();
  }

  function follow() {
    const time = Math.max(0, Math.min(timeline.length, video.currentTime - shift));
    slider.value = lastAtOrBefore(stops, time);
    draw(time);
  }

  function useStills() {
    const time = stops[slider.value];
    stop();
    [video, stops] = [null, stills.map((still) => still.time_s)];
    slider.max = stops.length - 1;
    result.useMedia(picture);
    if (stills.length < timeline.times.length) result.about.append(` It is shown as ${stills.length} stills; the table has every frame that was read.`);
    return seek(lastAtOrBefore(stops, time));
  }

  slider.max = stops.length - 1;
  slider.oninput = () => seek(slider.valueAsNumber);
  timeline.onSeek = (time) => seek(lastAtOrBefore(stops, time));
  result.root.classList.add("moving");
  result.controls.append(element("div", { className: "row" }, play, slider, clock), timeline.root);
  result.onRemove = () => [stop(), video && URL.revokeObjectURL(video.src)];
  if (video) {
    Object.assign(video, { onseeked: () => video?.seeking === false && follow(), onerror: useStills });
    result.useMedia(video);
    draw(stops[0]);
    await seek(0);
  } else await useStills();
  return timeline.summary;
}

// Also gives the `shift` from the table's clock to the player's. Where a file's timestamps do not start at 0, Chromium
// keeps them and Firefox counts from 0, and either may be wrong about the first frame or the length.
async function playable(file, origin, times, stage) {
  const video = element("video", { src: URL.createObjectURL(file), playsInline: true, preload: "auto" });
  const first = await new Promise((resolve) => {
    if (origin) video.requestVideoFrameCallback((_, frame) => resolve(frame.mediaTime));
    else video.onloadeddata = () => resolve(times[0]);
    video.onerror = () => resolve(NaN);
    setTimeout(resolve, LOAD_MS, NaN);
    stage.prepend(video); // under the still, since a video that is not on the page presents no frame
  });
  video.remove();
  const shift = [0, origin].find((each) => Math.abs(first - times[0] - each) < 0.005);
  if (video.videoWidth && video.duration > times.at(-1) + shift) return { video, shift };
  URL.revokeObjectURL(video.src);
}

function minutes(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
