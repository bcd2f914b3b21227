// The page asks for a run, makes it, and loads itself anew, so that no run sees another's code.

const job = await fetch("next", { method: "POST" })
  .then((reply) => reply.json())
  // The browser must not outlive a twinprof that was killed.
  .catch(() => null);
if (job) {
  // twinprof never answers this, and sees the connection close if the page crashes.
  fetch("alive", { method: "POST" }).catch(() => {});
  const { run } = await import(job.host);
  await run(job.plan, job.files);
  location.reload();
} else {
  close();
}

export {};
