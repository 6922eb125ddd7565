// The flow sheet: a row a finding and a column a visit. Its cells are in visit order, so Tab runs down a visit.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Sheet {
  constructor(root, { onChange, onRemove }) {
    Object.assign(this, { root, onChange, onRemove });
  }

  draw(form, visits) {
    Object.assign(this, { form, visits, controls: visits.map(() => new Map()), messages: new Map() });
    this.root.replaceChildren();
    this.root.style.setProperty("--visits", visits.length);
    const rows = new Map();
    if (form.time) this.place(element("div", { className: "label corner" }), 1, 1);
    let row = 1;
    let group = "";
    for (const field of form.fields) {
      if (field.group !== group) {
        group = field.group;
        this.place(element("h3", {}, element("span", {}, group)), ++row, "1 / -1");
      }
      rows.set(field, ++row);
      const unit = element("span", { className: "unit" }, field.unit);
      const label = element("div", { className: "label" }, field.label, " ", unit, element("small", {}, field.hint));
      const message = element("p", { className: "message", id: `message-${row}`, hidden: true });
      this.place(label, row, 1);
      this.place(message, ++row, "1 / -1");
      this.messages.set(field.name, message);
    }
    visits.forEach((visit, index) => {
      if (form.time) this.place(this.heading(index), 1, index + 2);
      for (const field of form.fields) this.place(this.control(field, visit, index), rows.get(field), index + 2);
    });
    this.hintCarried();
  }

  place(part, row, column) {
    Object.assign(part.style, { gridRow: row, gridColumn: column });
    this.root.append(part);
  }

  heading(index) {
    const remove = element("button", { type: "button", ariaLabel: `Remove visit ${index + 1}` }, "×");
    remove.onclick = () => this.onRemove(index);
    return element("div", { className: "visit" }, `Visit ${index + 1}`, remove);
  }

  control(field, visit, index) {
    const value = visit[field.name] ?? "";
    let control;
    if (field.choices.length) {
      const choices = [["", ""], ...field.choices];
      if (!choices.some(([choice]) => choice === value)) choices.push([value, value]);
      control = element("select", {}, ...choices.map(([choice, text]) => new Option(text, choice)));
    } else if (field.kind === "date") {
      control = element("input", { type: "date", min: "1900-01-01", max: "2199-12-31" });
    } else {
      control = element("input", { inputMode: field.kind === "number" ? "decimal" : "text", spellcheck: false });
    }
    const ariaLabel = this.form.time ? `${field.label}, visit ${index + 1}` : field.label;
    Object.assign(control, { value, ariaLabel, autocomplete: "off" });
    control.setAttribute("aria-describedby", this.messages.get(field.name).id);
    control.oninput = () => {
      visit[field.name] = control.validity.valid ? control.value.trim() : "";
      this.hintCarried();
      this.onChange();
    };
    this.controls[index].set(field.name, control);
    return control;
  }

  // A blank cell shows, in grey, what was last entered for it.
  hintCarried() {
    const order = [...this.visits.keys()];
    const time = (index) => this.visits[index][this.form.time] || "";
    if (order.every(time)) order.sort((a, b) => time(a) - time(b) || time(a).localeCompare(time(b)));
    for (const field of this.form.fields) {
      let earlier = "";
      for (const index of order) {
        const control = this.controls[index].get(field.name);
        if (control.options) control.options[0].text = earlier && `(${earlier})`;
        else control.placeholder = earlier;
        control.classList.toggle("blank", !control.value);
        if (control.value && field.carried) earlier = control.selectedOptions?.[0].text ?? control.value;
      }
    }
  }

  // Put remarks beside their cells, and return whether each one found its cell.
  remark(remarks, kind) {
    for (const message of this.messages.values()) Object.assign(message, { hidden: true, textContent: "" });
    for (const control of this.root.querySelectorAll("input, select")) {
      control.ariaInvalid = null;
      control.classList.remove("doubt", "fault");
    }
    return remarks.every(({ visit, column, text }) => {
      const control = this.controls[visit]?.get(column);
      if (!control) return false;
      control.classList.add(kind);
      if (kind === "fault") control.ariaInvalid = "true";
      const message = this.messages.get(column);
      Object.assign(message, { hidden: false, className: `message ${kind}` });
      message.append(element("span", {}, this.form.time ? `Visit ${visit + 1}: ${text}` : text));
      return true;
    });
  }

  focus(index) {
    const controls = [...this.controls[index].values()];
    (controls.find((control) => !control.value) ?? controls[0])?.focus();
  }
}
