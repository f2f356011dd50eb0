import { type ReactNode, useEffect, useState } from 'react';
import { Notice, type Tone } from './notice.tsx';

interface Toast {
  readonly id: number;
  readonly text: string;
  readonly tone: Tone;
}

const TOAST_DURATION_MS = 5000;
let lastId = 0;
let addToast: ((toast: Toast) => void) | undefined;

export function showToast(text: string, tone: Tone = 'good'): void {
  addToast?.({ id: ++lastId, text, tone });
}

export function Toasts(): ReactNode {
  const [toasts, setToasts] = useState<Toast[]>([]);
  useEffect(() => {
    addToast = (newToast) => {
      setToasts((current) => [...current.slice(-2), newToast]);
      setTimeout(() => setToasts((current) => current.filter((item) => item !== newToast)), TOAST_DURATION_MS);
    };
  }, []);
  return (
    <div className="toasts" aria-live="polite">
      {toasts.map(({ id, text, tone }) => (
        <Notice key={id} tone={tone}>
          {text}
        </Notice>
      ))}
    </div>
  );
}
