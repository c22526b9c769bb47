import { Component, type ComponentChildren } from "preact";

interface Props {
  inputs: unknown[];
  draw: () => ComponentChildren;
}

/**
 * Draws its part again only when one of `inputs` is another. `useMemo` would not do: Preact
 * compares elements with the page even if it is given the very same ones.
 */
export class Memo extends Component<Props> {
  override shouldComponentUpdate({ inputs }: Props): boolean {
    return inputs.some((input, index) => input !== this.props.inputs[index]);
  }

  override render(): ComponentChildren {
    return this.props.draw();
  }
}
