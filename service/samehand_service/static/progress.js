// How far a job has come.

import { h } from "./dom.js";
import { STATES, count, isOpen, number } from "./words.js";

export const POLL_MS = 1000;

export function progress(job) {
  const facts = [];
  if (job.state === "running") {
    facts.push(job.files == null ? "listing the files" : `${number(job.files_done)} of ${count(job.files, "file")}`);
  }
  if (job.state !== "queued") facts.push(count(job.pages_done, "page"));
  if (job.pages_failed) facts.push(`${number(job.pages_failed)} unreadable`);
  return h("span.progress",
    h(`span.badge.${job.state}`, STATES[job.state]),
    isOpen(job) && h("progress", { "aria-label": "Files done", max: job.files || null, value: job.files ? job.files_done : null }),
    h("span", facts.join(" · ")));
}
