// Images behind the key. An <img> cannot send it, so they are fetched and kept as blobs.

import { aborted, blobAt } from "./api.js";
import { fill, h } from "./dom.js";

const KEPT = 400; // thumbnails, of about 10 kB each
const kept = new Map();

/** An image that frees its blob's URL once it has been read. */
export function imageOf(blob, alt) {
  const src = URL.createObjectURL(blob);
  const free = () => URL.revokeObjectURL(src);
  return h("img", { src, alt, draggable: "false", onload: free, onerror: free });
}

export const fullImage = async (path, alt, signal) =>
  imageOf(await blobAt(`${path}/image`, { query: { size: "full" }, signal }), alt);

async function thumbnailBlob(path, signal) {
  const blob = kept.get(path) ?? (await blobAt(`${path}/image`, { query: { size: "thumbnail" }, signal }));
  kept.delete(path);
  kept.set(path, blob);
  if (kept.size > KEPT) kept.delete(kept.keys().next().value);
  return blob;
}

/** It is fetched when it comes into view, so that a long list does not flood the service. */
export function thumbnail(path, signal) {
  const frame = h("span.thumbnail");
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.at(-1).isIntersecting) return;
    watcher.disconnect();
    try {
      fill(frame, imageOf(await thumbnailBlob(path, signal), ""));
    } catch (error) {
      if (!aborted(error)) fill(frame, h("small", "no image"));
    }
  }, { rootMargin: "50%" });
  watcher.observe(frame);
  return frame;
}
