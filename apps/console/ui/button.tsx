import { Check, Copy, LoaderCircle, type LucideIcon } from 'lucide-react';
import { type ButtonHTMLAttributes, type MouseEvent, type ReactNode, useState } from 'react';
import { Link } from '../shell/router.ts';
import { copyText } from './clipboard.ts';

interface ButtonAppearance {
  readonly kind?: 'primary' | 'danger' | 'quiet';
  readonly icon?: LucideIcon;
  readonly children?: ReactNode;
}

type ButtonProps = ButtonAppearance &
  ButtonHTMLAttributes<HTMLButtonElement> & { readonly isBusy?: boolean; readonly acceptsDoubleClick?: boolean };

/**
 * A busy button ignores clicks but is not disabled, because a disabled button loses the keyboard focus. The second click
 * of a double click is ignored too: the action may have ended by then, and another button may be under the pointer.
 */
export function Button({
  kind,
  icon: Icon,
  isBusy,
  acceptsDoubleClick,
  children,
  onClick,
  ...rest
}: ButtonProps): ReactNode {
  const handleClick = (event: MouseEvent<HTMLButtonElement>): void => {
    if (isBusy || (event.detail > 1 && !acceptsDoubleClick)) event.preventDefault();
    else onClick?.(event);
  };
  return (
    <button type="button" className={`button ${kind ?? ''}`} aria-busy={isBusy} onClick={handleClick} {...rest}>
      {isBusy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: ButtonProps & { label: string }): ReactNode {
  return <Button className="button quiet icon" aria-label={label} title={label} acceptsDoubleClick {...rest} />;
}

export function LinkButton({ to, kind, icon: Icon, children }: ButtonAppearance & { to: string }): ReactNode {
  return (
    <Link to={to} className={`button ${kind ?? ''}`}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}

export function CopyButton({ label, text }: { label: string; text: string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  const copyToClipboard = async (): Promise<void> => {
    setCopied(await copyText(text));
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <IconButton
      label={isCopied ? 'Copied' : label}
      icon={isCopied ? Check : Copy}
      onClick={() => void copyToClipboard()}
    />
  );
}
