const PAUSE_MS = 300;

/** Makes a function that asks for `work` to be done soon. Runs never overlap, and the last request is never lost. */
export function throttle(work: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let isWanted = false;
  let isRunning = false;
  const run = async () => {
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await work().catch(onError);
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
    isRunning = false;
  };
  return () => {
    isWanted = true;
    if (!isRunning) void run();
  };
}
