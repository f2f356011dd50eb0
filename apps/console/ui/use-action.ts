import { useMutation } from '@tanstack/react-query';
import { useRef } from 'react';

interface Action<Input> {
  /** Does nothing while an earlier call is pending. */
  readonly start: (input: Input) => void;
  readonly abort: () => void;
  readonly isPending: boolean;
  readonly error: Error | null;
}

/** Tracks a user's action, of which only one call can be pending. An aborted call reports no error. */
export function useAction<Input = void>(run: (input: Input, signal: AbortSignal) => Promise<unknown>): Action<Input> {
  // `isPending` changes only in a later render, so it cannot exclude a second call in the same frame.
  const pendingCall = useRef<AbortController>(undefined);
  const { mutate, isPending, error } = useMutation({
    async mutationFn(input: Input) {
      const { signal } = pendingCall.current!;
      try {
        await run(input, signal);
      } catch (callError) {
        if (!signal.aborted) throw callError;
      } finally {
        pendingCall.current = undefined;
      }
    },
  });
  return {
    start(input) {
      if (pendingCall.current) return;
      pendingCall.current = new AbortController();
      mutate(input);
    },
    abort: () => pendingCall.current?.abort(),
    isPending,
    error,
  };
}
