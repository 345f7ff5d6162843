import java.util.Map;
import java.util.TreeMap;

public class Words {
    private final Map<String, Integer> counts = new TreeMap<>();

    public void add(String line) {
        for (String word : line.split(" ")) {
            counts.put(word, counts.getOrDefault(word, 0) + 1);
        }
    }

    public int count(String word) {
        return counts.getOrDefault(word, 0);
    }
}
