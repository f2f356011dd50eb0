import { Search } from 'lucide-react';
import {
  cloneElement,
  type InputHTMLAttributes,
  type ReactElement,
  type ReactNode,
  type SubmitEvent,
  useId,
} from 'react';

interface FormProps {
  readonly className?: string;
  readonly onSubmit: (form: FormData) => void;
  readonly children: ReactNode;
}

/** Unlike a React form with an `action`, this form is not reset on submit, so the input survives a rejected request. */
export function Form({ onSubmit, ...rest }: FormProps): ReactNode {
  const handleSubmit = (event: SubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    onSubmit(new FormData(event.currentTarget));
  };
  return <form onSubmit={handleSubmit} autoComplete="off" {...rest} />;
}

interface FieldProps {
  readonly label: string;
  readonly help?: ReactNode;
  readonly children: ReactElement<{ id: string; 'aria-describedby'?: string }>;
}

export function Field({ label, help, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, 'aria-describedby': help ? `${id}help` : undefined })}
      {help && <p id={`${id}help`}>{help}</p>}
    </div>
  );
}

export function Checkbox({ children, ...rest }: InputHTMLAttributes<HTMLInputElement>): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...rest} />
      {children}
    </label>
  );
}

interface ControlProps<Value> {
  readonly label: string;
  readonly value: Value;
  readonly onChange: (value: Value) => void;
}

export function SearchBox({ label, value, onChange }: ControlProps<string>): ReactNode {
  return (
    <div className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={({ target }) => onChange(target.value)}
      />
    </div>
  );
}

/** Each of `options` is a `[value, label]` pair. */
export function Select({
  label,
  value,
  onChange,
  options,
}: ControlProps<string> & { options: [string, string][] }): ReactNode {
  return (
    <select aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
      {options.map(([optionValue, text]) => (
        <option key={optionValue} value={optionValue}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function SegmentedControl<Value extends string>({
  label,
  value,
  onChange,
  options,
}: ControlProps<Value> & { options: readonly (readonly [Value, ReactNode])[] }): ReactNode {
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([optionValue, content]) => (
        <button
          key={optionValue}
          type="button"
          aria-pressed={optionValue === value}
          onClick={() => onChange(optionValue)}
        >
          {content}
        </button>
      ))}
    </div>
  );
}

/** Returns the text of the field `name`, or undefined if it is empty. */
export function getFormText(form: FormData, name: string): string | undefined {
  return (form.get(name) as string | null) || undefined;
}

/** Splits `text` at `separator`, trims the items, and drops empty items. */
export function splitList(text: string, separator = ','): string[] {
  return text.split(separator).flatMap((item) => item.trim() || []);
}
