//! What a profiler is told, and the picture of a batch.

use enq_core::{Queue, QueueOptions};
use enq_fake::rig::check;

#[test]
fn a_profiler_gets_a_range_for_each_command_or_graph() {
    check(|rig| {
        let mut x = rig.queue()?.upload(&[0])?;
        rig.fake.profile();
        let q = rig.queue()?;
        q.fill(&mut x, 1)?;
        q.submit(|q| rig.add(q.name("step"), &mut x, 2))?;
        q.host_task((), |()| Ok(()))?;
        q.wait()?;
        let ranges = || rig.fake.ranges().replace("event()", "");
        assert_eq!(ranges(), "fill()step()host task()");

        for _ in 0..5 {
            q.batch(|q| Ok((0..3).try_for_each(|_| rig.add(q, &mut x, 1))?))?;
        }
        q.wait()?;
        assert!(ranges().ends_with("kernel()graph of 3()graph of 3()graph of 3()"), "{}", ranges());
        assert_eq!(q.download(&x)?.wait()?, [18]);
        Ok(())
    });
}

#[test]
fn the_picture_of_a_batch_has_its_data_flow_and_keeps_names_as_text() {
    check(|rig| {
        let q =
            Queue::with_options(&rig.device, QueueOptions::new().synchronous(false).fuse(false))?;
        let [mut a, mut b, mut c] = [q.upload(&[1])?, q.upload(&[2])?, q.upload(&[3])?];
        let dot = q.batch_to_dot(|q| {
            q.fill(&mut a, 5)?;
            q.fill(&mut b, 6)?;
            q.submit(|q| q.name("\"]; \\N &lt;\n").copy(&a, &mut c))?;
            q.fill(&mut a, 7)?;
            Ok(q.submit(|q| {
                q.name("sum").host_task((&b, &mut c), |(b, c)| {
                    c[0] += b[0];
                    Ok(())
                })
            })?)
        })?;
        assert_eq!(q.download(&c)?.wait()?, [11]);

        // Commands are named by their places here, since their numbers are the runtime's own.
        let nodes = dot.lines().filter_map(|line| line.trim().split_once(" [label="));
        let dot = (1..)
            .zip(nodes)
            .fold(dot.clone(), |dot, (place, (id, _))| dot.replace(id, &format!("n{place}")));
        let expected = r#"digraph batch {
  node [shape=box];
  n1 [label="1: fill"];
  n2 [label="2: fill"];
  n3 [label="3: \"]; \\N &amp;lt;\\n (copy)"];
  n1 -> n3;
  n4 [label="4: fill"];
  n1 -> n4;
  n3 -> n4;
  n5 [label="5: sum (host task)\nit is a host task", style=dashed];
  n2 -> n5;
  n3 -> n5;
}
"#;
        assert_eq!(dot, expected);
        Ok(())
    });
}
