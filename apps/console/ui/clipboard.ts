import { showToast } from './toasts.tsx';

/** Copies `text` to the clipboard and returns whether that succeeded. Shows a toast if the browser denies it. */
export async function copyText(text: string): Promise<boolean> {
  const isCopied = isSecureContext
    ? await navigator.clipboard.writeText(text).then(
        () => true,
        () => false,
      )
    : copyWithExecCommand(text);
  if (!isCopied) showToast('The browser did not allow the copy.', 'bad');
  return isCopied;
}

/** The fallback for a page served over plain HTTP, which has no `navigator.clipboard`. */
function copyWithExecCommand(text: string): boolean {
  const onCopy = (event: ClipboardEvent): void => {
    event.clipboardData!.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', onCopy);
  const isCopied = document.execCommand('copy');
  document.removeEventListener('copy', onCopy);
  return isCopied;
}
